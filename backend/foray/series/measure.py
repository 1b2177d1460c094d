"""Exact figures of many series at once, read from digests and as few blocks as will do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.curves import Polyline, reaches
from foray.analysis.thinning import thin
from foray.records import Floats
from foray.series.heads import Head, Span, fetch
from foray.series.packing import usual_window


class Probe(NamedTuple):
    """A series, the window of its curve, and the rising steps at which to measure it."""

    head: Head
    steps: Floats
    window: int
    area_window: int | None = None
    """None if no area is wanted."""


class Reading(NamedTuple):
    """NaN past the series' last point."""

    curve: Floats
    area: Floats


def measure(session: Session, probes: Sequence[Probe]) -> list[Reading]:
    readings, pending, spans = [], [], []
    for probe in probes:
        head, steps = probe.head, probe.steps
        reading = Reading(np.full(len(steps), np.nan), np.full(len(steps), np.nan))
        readings.append(reading)
        todo = steps <= head.last_step
        if probe.window == usual_window(head.key) and probe.area_window in (None, 1):
            cells = steps / head.digest.stride
            sketched = (cells % 1 == 0) & (cells < head.digest.sketch.shape[1])
            known = head.digest.sketch[:, cells[sketched].astype(int)]
            reading.curve[sketched], reading.area[sketched] = known
            todo &= ~sketched
        if todo.any():
            start = steps[todo][0] if probe.area_window in (None, 1) else 0
            spans.append(head.span(start, steps[todo][-1], probe.window))
            pending.append((probe, reading, todo))
    for (probe, reading, todo), stretch in zip(pending, fetch(session, spans), strict=True):
        steps = probe.steps[todo]
        reading.curve[todo] = stretch.curve(probe.window).at(steps)
        if probe.area_window == 1:
            reading.area[todo] = probe.head.digest.raw(stretch).area_to(steps)
        elif probe.area_window:
            reading.area[todo] = stretch.curve(probe.area_window).area_to(steps)
    return readings


class Target(NamedTuple):
    head: Head
    level: float
    window: int


def first_steps_reaching(session: Session, targets: Sequence[Target]) -> Floats:
    """Where each curve first reaches its level with a full window. Infinite if it never does."""
    spans = []
    for head, level, window in targets:
        if window == usual_window(head.key):
            block = int((~reaches(head.digest.directory[2], level)).sum())
            spans.append(Span(head.id, block, block))
        else:
            spans.append(head.span())
    steps = np.full(len(targets), np.inf)
    for which, (target, stretch) in enumerate(zip(targets, fetch(session, spans), strict=True)):
        curve, full = stretch.curve(target.window), slice(target.window - 1, None)
        if (reached := reaches(curve.y[full], target.level)).any():
            steps[which] = curve.x[full][reached.argmax()]
    return steps


class View(NamedTuple):
    """The part of a curve that lies between two steps."""

    head: Head
    window: int
    start: float = 0
    end: float = np.inf


def outlines(
    session: Session, views: Sequence[View], most: int | None = None
) -> Iterator[Polyline]:
    """Each view's own points: all, or at most `most` that keep the extremes."""
    spans, known = [], []
    for head, window, start, end in views:
        digest = head.digest
        strides = (min(end, head.last_step) - start) / digest.stride
        detailed = most and digest.envelope.size and strides >= most / 4
        if detailed and window == usual_window(head.key):
            spans.append(Span(head.id, digest.sealed, digest.sealed))
            known.append(digest.envelope)
        else:
            # Points on the start itself may lie in an earlier block than the last of them.
            spans.append(head.span(start - 1, end, window))
            known.append(np.empty((2, 0)))
    for view, earlier, stretch in zip(views, known, fetch(session, spans), strict=True):
        curve = stretch.curve(view.window)
        x = np.concatenate([earlier[0], curve.x[stretch.lead :]])
        y = np.concatenate([earlier[1], curve.y[stretch.lead :]])
        yield excerpt(Polyline(x, y), view.start, view.end, most)


def excerpt(curve: Polyline, start: float, end: float, most: int | None) -> Polyline:
    inside = slice(curve.x.searchsorted(start), curve.x.searchsorted(end, "right"))
    x, y = curve.x[inside], curve.y[inside]
    kept = thin(x, y, most) if most else slice(None)
    return Polyline(x[kept], y[kept])

"""Exact figures of many series at once, read from digests and as few blocks as will do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.curves import Polyline, reaches
from foray.analysis.thinning import thin
from foray.records import Floats
from foray.series.lookup import Series, Span, fetch
from foray.series.packing import usual_window


class Probe(NamedTuple):
    """A series, the window of its curve, and the rising steps at which to measure it."""

    series: Series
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
        series, steps = probe.series, probe.steps
        reading = Reading(np.full(len(steps), np.nan), np.full(len(steps), np.nan))
        readings.append(reading)
        todo = steps <= series.last_step
        if probe.window == usual_window(series.key) and probe.area_window in (None, 1):
            cells = steps / series.digest.stride
            sketched = (cells % 1 == 0) & (cells < series.digest.sketch.shape[1])
            known = series.digest.sketch[:, cells[sketched].astype(int)]
            reading.curve[sketched], reading.area[sketched] = known
            todo &= ~sketched
        if todo.any():
            start = steps[todo][0] if probe.area_window in (None, 1) else 0
            spans.append(series.span(start, steps[todo][-1], probe.window))
            pending.append((probe, reading, todo))
    for (probe, reading, todo), segment in zip(pending, fetch(session, spans), strict=True):
        steps = probe.steps[todo]
        reading.curve[todo] = segment.curve(probe.window).at(steps)
        if probe.area_window == 1:
            reading.area[todo] = probe.series.digest.raw(segment).area_to(steps)
        elif probe.area_window:
            reading.area[todo] = segment.curve(probe.area_window).area_to(steps)
    return readings


class Target(NamedTuple):
    series: Series
    level: float
    window: int


def first_steps_reaching(session: Session, targets: Sequence[Target]) -> Floats:
    """Where each curve first reaches its level with a full window. Infinite if it never does."""
    spans = []
    for series, level, window in targets:
        if window == usual_window(series.key):
            block = int((~reaches(series.digest.directory[2], level)).sum())
            spans.append(Span(series.id, block, block))
        else:
            spans.append(series.span())
    steps = np.full(len(targets), np.inf)
    for which, (target, segment) in enumerate(zip(targets, fetch(session, spans), strict=True)):
        curve, full = segment.curve(target.window), segment.full_windows(target.window)
        if (reached := reaches(curve.y[full], target.level)).any():
            steps[which] = curve.x[full][reached.argmax()]
    return steps


class View(NamedTuple):
    """The part of a curve that lies between two steps."""

    series: Series
    window: int
    start: float = 0
    end: float = np.inf


def outlines(
    session: Session, views: Sequence[View], most: int | None = None
) -> Iterator[Polyline]:
    """Each view's own points: all, or at most `most` that keep the extremes."""
    spans, known = [], []
    for series, window, start, end in views:
        digest = series.digest
        strides = (min(end, series.last_step) - start) / digest.stride
        detailed = most and digest.envelope.size and strides >= most / 4
        if detailed and window == usual_window(series.key):
            spans.append(Span(series.id, digest.sealed, digest.sealed))
            known.append(digest.envelope)
        else:
            # A point on the start itself may be the last of an earlier block.
            spans.append(series.span(start - 1, end, window))
            known.append(np.empty((2, 0)))
    for view, earlier, segment in zip(views, known, fetch(session, spans), strict=True):
        curve = segment.curve(view.window)
        x = np.concatenate([earlier[0], curve.x[segment.lead :]])
        y = np.concatenate([earlier[1], curve.y[segment.lead :]])
        yield excerpt(Polyline(x, y), view.start, view.end, most)


def excerpt(curve: Polyline, start: float, end: float, most: int | None) -> Polyline:
    inside = slice(curve.x.searchsorted(start), curve.x.searchsorted(end, "right"))
    x, y = curve.x[inside], curve.y[inside]
    kept = thin(x, y, most) if most else slice(None)
    return Polyline(x[kept], y[kept])

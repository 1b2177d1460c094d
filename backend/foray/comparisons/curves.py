"""Mean learning curves with bands over seeds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.curves import Polyline
from foray.analysis.intervals import mean_and_band
from foray.analysis.thinning import multiples, stride_for
from foray.comparisons.cache import Cache, version
from foray.comparisons.compared_runs import ComparedRuns
from foray.comparisons.estimates import json_values
from foray.comparisons.grids import select_lines
from foray.comparisons.groups import Group
from foray.comparisons.queries import Axis, CurvesQuery
from foray.comparisons.schemas import Curve, Curves, RunCurve
from foray.comparisons.tasks import Task
from foray.records import Floats, Note
from foray.runs.tables import Run
from foray.series.lookup import Part, Series, fetch, find_series
from foray.series.measure import Probe, Reading, View, excerpt, measure, outlines
from foray.series.packing import ELAPSED, INDEX, STEP
from foray.series.queries import RETURN
from foray.text.wording import listed

_drawn: Cache[dict[str, Any]] = Cache(megabytes=32)


def curves(session: Session, query: CurvesQuery) -> Curves:
    compared = select_lines(session, query)
    drawings = [
        _Drawing(session, compared, query, task, group)
        for task in compared.tasks
        for group in task.groups
    ]
    fresh = [[run.id for run in it.runs] for it in drawings if it.drawn is None]
    alone = any(len(ids) == 1 for ids in fresh)
    parts: list[Part] = ["sketch", "envelope"] if query.runs or alone else ["sketch"]
    compared.series_by_run |= find_series(session, [*chain(*fresh)], compared.key, parts)
    # All lines' probes go together, so that their blocks take one query and not one each.
    readings = iter(measure(session, [probe for it in drawings for probe in it.probes()]))
    items = [drawing.curve(readings) for drawing in drawings]
    return Curves(**compared.report(), band=query.band, items=items)


@dataclass
class _Drawing:
    """One group's curve in the making."""

    session: Session
    compared: ComparedRuns
    query: CurvesQuery
    task: Task
    group: Group

    def __post_init__(self) -> None:
        query, task, group = self.query, self.task, self.group
        self.axis: Axis = query.x or task.unit
        self.start, self.end = query.bounds
        self.notes: list[Note] = []
        self.ends: Floats = np.empty(0)
        over_frames = self.axis == "frames" or (task.unit == "frames" and task.until)
        self.unplaced = [run for run in group.drawn if over_frames and not task.frames(run)]
        self.runs = [run for run in group.drawn if run not in self.unplaced]
        runs = tuple((version(run), self._scale(run), self._until(run)) for run in self.runs)
        view = self.axis, self.start, self.end, query.window, query.band, query.points, query.runs
        # While one group trains, the others' curves come from the cache.
        self.key = (
            runs,
            self.compared.key,
            view,
            (*group.held.items(), bool(group.held) and task.horizon),
        )
        self.drawn = _drawn.get(self.key)
        self.grid: Floats | None = None
        """Where its runs are probed, if they are too long to be read whole."""

    def curve(self, readings: Iterator[Reading]) -> Curve:
        group, drawn = self.group, self.drawn or self._draw(readings)
        numbers = 5 * len(drawn["x"]) + sum(2 * len(run.x) for run in drawn["runs"])
        _drawn.put(self.key, drawn, 2_000 + 32 * numbers)
        fields: dict[str, Any] = drawn | {"notes": [*group.notes, *drawn["notes"]]}
        if self.unplaced and not any(note.code == "frames_unknown" for note in group.notes):
            message = "runs whose frames per step are unknown are left off this axis"
            fields["notes"].append(Note(code="frames_unknown", message=message))
        # The numbers were made as the right types, and checking them again would copy them.
        return Curve.model_construct(
            task=self.task.name,
            label=group.label,
            algorithm=group.algorithm,
            run_ids=[run.id for run in self.runs],
            provisional=group.provisional,
            axis=self.axis,
            window=max(map(self.compared.window, self.runs or group.selected)),
            **fields,
        )

    def _draw(self, readings: Iterator[Reading]) -> dict[str, Any]:
        if self.grid is not None:
            x, values, own = self._from_digests(self.grid, [next(readings) for _ in self.runs])
        elif self.axis in ("episodes", "time"):
            x, values, own = self._from_whole(self._against_episodes())
        else:
            whole = self._own_curves(0, np.inf, None)
            floored = [run for run in self.group.without_points if run.id in self.group.held]
            whole |= {
                run: Polyline(np.zeros(1), np.full(1, self.group.held[run.id])) for run in floored
            }
            x, values, own = self._from_whole(
                {run: self._shown(run, it) for run, it in whole.items()}
            )
        seeds = np.isfinite(values).sum(axis=0)
        if (seeds < (self.ends[:, None] >= x).sum(axis=0)).any():
            message = "NaN and infinite values are left out of the mean"
            self.notes.append(Note(code="not_finite", message=message))
        mean, low, high = map(json_values, mean_and_band(values, self.query.band))
        singles = [
            RunCurve(run_id=run.id, seed=run.seed, x=line.x.tolist(), y=json_values(line.y))
            for run, line in own.items()
            if self.query.runs
        ]
        drawn = {"x": x.tolist(), "mean": mean, "low": low, "high": high, "seeds": seeds.tolist()}
        return drawn | {"runs": singles, "notes": self.notes}

    def _from_whole(self, whole: dict[Run, Polyline]) -> tuple[Floats, Floats, dict[Run, Polyline]]:
        """The grid, each run's values on it, and each run's own reduced curve."""
        if not whole:
            return np.empty(0), np.empty((0, 0)), {}
        self.ends = np.array([line.x[-1] for line in whole.values()])
        start, end = self._extent(min(line.x[0] for line in whole.values()))
        most = self.query.points
        own = {run: excerpt(line, start, end, most - 2) for run, line in whole.items()}
        x = np.unique(np.concatenate([[start, end], *(line.x for line in own.values())]))
        if start > end:
            x = np.empty(0)
        elif len(x) > most:
            x = _grid(start, end, self.ends, stride_for(end - start, most - 1))
        return x, np.array([line.at(x) for line in whole.values()]), own

    def _from_digests(
        self, grid: Floats, readings: list[Reading]
    ) -> tuple[Floats, Floats, dict[Run, Polyline]]:
        runs, most = self.runs, self.query.points
        wanted = self.query.runs or len(runs) == 1
        own = self._own_curves(self.start, min(self.end, self.ends.max()), most) if wanted else {}
        # A lone run needs no common grid, and its own points keep its spikes.
        if len(runs) == 1 and len((alone := own[runs[0]]).x) >= most / 2:
            return alone.x, alone.y[None], own
        return grid, np.array([reading.curve for reading in readings]), own

    def probes(self) -> list[Probe]:
        """Lays out the grid. A line that is cached, or drawn from whole series, has none."""
        runs, most = self.runs, self.query.points
        whole = self.axis in ("episodes", "time") or self.group.held
        if self.drawn or whole or all(self._series(run).points <= most for run in runs):
            return []
        lasts = [min(self._series(r).last_step, self._until(r)) * self._scale(r) for r in runs]
        self.ends = np.array(lasts, float)
        first = min(self._series(run).first_step * self._scale(run) for run in runs)
        start, end = self._extent(first)
        scale = self._scale(runs[0])
        stride = stride_for(max(end - start, 0) / scale, most - 1)
        sketched = max(self._series(run).digest.stride for run in runs)
        # Somewhat fewer points from the sketch are a fair price for reading no blocks.
        if self.query.window is None and stride < sketched <= 2 * stride:
            stride = sketched
        self.grid = x = _grid(start, end, self.ends, stride * scale)
        return [Probe(self._series(r), x / self._scale(r), self.compared.window(r)) for r in runs]

    def _extent(self, first: float) -> tuple[float, float]:
        """A return holds back to step 0. A metric is not drawn before it was first measured."""
        start = self.start if self.query.metric == RETURN else max(self.start, first)
        return start, min(self.end, self.ends.max())

    def _series(self, run: Run) -> Series:
        return self.compared.series_by_run[run.id]

    def _scale(self, run: Run) -> int:
        return (self.task.frames(run) or 1) if self.axis == "frames" else 1

    def _until(self, run: Run) -> float:
        """The user's horizon, in the run's steps."""
        return (self.task.until or np.inf) / self.task.scale(run)

    def _shown(self, run: Run, line: Polyline) -> Polyline:
        """A run's whole curve, held on if it failed and the user chose so, and cut at `until`."""
        if run.id in self.group.held:
            level, end = self.group.held[run.id], (self.task.horizon or 0) / self.task.scale(run)
            x = np.minimum([line.x[-1] + self._scale(run), np.inf], end * self._scale(run))
            y = np.full(2, line.y[-1] if level is None else level)
            line = Polyline(np.append(line.x, x), np.append(line.y, y))
        return line.up_to(self._until(run) * self._scale(run))

    def _own_curves(self, start: float, end: float, most: int | None) -> dict[Run, Polyline]:
        scales = {run: self._scale(run) for run in self.runs}
        views = [
            View(self._series(run), self.compared.window(run), start / scale, end / scale)
            for run, scale in scales.items()
        ]
        found = zip(scales.items(), outlines(self.session, views, most), strict=True)
        return {run: Polyline(line.x * scale, line.y) for (run, scale), line in found}

    def _against_episodes(self) -> dict[Run, Polyline]:
        """Each run's curve against the count of its training episodes, or their clock."""
        whole = {}
        for run, line, own, training in self._with_training():
            if self.axis == "episodes" and (run.already_means or training is None):
                continue
            timed = self.axis == "time" and len(own) > ELAPSED and np.isfinite(own[ELAPSED]).any()
            source = own if timed or training is None else training
            if len(source) <= ELAPSED:
                continue
            places = source[INDEX] + 1 if self.axis == "episodes" else source[ELAPSED]
            if not (known := np.isfinite(places)).any():
                continue
            places = np.maximum.accumulate(places[known])
            if source is own and known.all():
                whole[run] = Polyline(places, line.y)
            else:
                steps = np.append(0, source[STEP, known])
                whole[run] = Polyline(np.interp(line.x, steps, np.append(0, places)), line.y)
            if (until := self._until(run)) < line.x[-1]:
                whole[run] = whole[run].up_to(float(np.interp(until, line.x, whole[run].x)))
        if lacking := [run.id for run in self.runs if run not in whole]:
            what = "episode counts" if self.axis == "episodes" else "times"
            message = f"runs with no {what} are left out: {listed(lacking)}"
            self.notes.append(Note(code="no_axis", message=message))
        return whole

    def _with_training(self) -> Iterator[tuple[Run, Polyline, Floats, Floats | None]]:
        """Each run with its curve, the points behind that, and its training episodes."""
        runs = self.runs
        segments = fetch(self.session, [self._series(run).span() for run in runs], extras=True)
        is_training = self.compared.key == "train"
        series_by_run = (
            {} if is_training else find_series(self.session, [run.id for run in runs], "train")
        )
        spans = [series_by_run[run.id].span() for run in runs if run.id in series_by_run]
        others = fetch(self.session, spans, extras=True)
        for run, segment in zip(runs, segments, strict=True):
            training = segment if is_training else next(others) if run.id in series_by_run else None
            line = segment.curve(self.compared.window(run))
            yield run, line, segment.points, training.points if training else None


def _grid(start: float, end: float, ends: Floats, stride: float) -> Floats:
    """Multiples of the stride, then the first end past them, which all seeds still going reach."""
    x = multiples(stride, start, end)
    last = ends[(ends > x[-1] if len(x) else ends >= start) & (ends <= end)]
    return np.append(x, np.sort(last)[:1])

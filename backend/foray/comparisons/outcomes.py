"""Each group's scores and areas, seed by seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.bootstrap import Sample
from foray.comparisons.compared_runs import ComparedRuns
from foray.comparisons.estimates import over_seeds
from foray.comparisons.groups import Group
from foray.comparisons.schemas import Estimate
from foray.comparisons.tasks import Task
from foray.records import Floats
from foray.runs.tables import Run
from foray.series.measure import Probe, Reading, measure
from foray.series.queries import TIMES_TO_SOLVE
from foray.series.solving import lower_bounds


@dataclass(eq=False)
class Outcome:
    """A group that has figures, measured at rising positions of which the last is its stop."""

    task: Task
    group: Group
    positions: Floats
    scores: Floats
    """[seeds, positions]"""
    areas: Floats
    """[seeds, positions], between the curve and zero."""
    unsolved: list[bool]
    """By seed, whether its score is a time to solve that is only a lower bound."""
    baseline: "Outcome | None" = None
    """The baseline at the same positions, if it has figures on this task."""

    @property
    def stop(self) -> int:
        return int(self.positions[-1])

    @property
    def provisional(self) -> bool:
        """Whether it rests on runs that are still training, its own or the baseline's."""
        return any(side.group.training for side in (self, self.baseline) if side)

    def sample(self, values: Floats) -> Sample:
        return self._draws.over(values)

    @cached_property
    def _draws(self) -> Sample:
        return Sample.of(self.scores, f"{self.task.name}\n{self.group.label}")

    @cached_property
    def score(self) -> Estimate | None:
        return over_seeds(self.scores[:, -1])

    @cached_property
    def mean_return(self) -> Estimate | None:
        return over_seeds(self.areas[:, -1] / self.stop) if self.stop else None

    @cached_property
    def normalised(self) -> Floats | None:
        """Each run's scores by its own task's levels, which differ where tasks are pooled."""
        scales = [self.task.references_by_task[run.task].scale for run in self.group.runs]
        if None in scales or any(self.unsolved) or not np.isfinite(self.scores[:, -1]).all():
            return None
        zero, one = np.array(scales).T[:, :, None]
        normalised: Floats = (self.scores - zero) / (one - zero)
        return normalised

    @cached_property
    def area_above_floor(self) -> Floats:
        return self.areas - self.task.floor * self.positions


Outcomes = dict[tuple[str, str], Outcome]
"""By task and label."""


def _at_stop(task: Task, stop: int) -> Floats:
    return np.array([stop], np.float64)


def measure_groups(
    session: Session,
    compared: ComparedRuns,
    baseline: str | None = None,
    positions: Callable[[Task, int], Floats] = _at_stop,
) -> Outcomes:
    """Each group up to the horizon or, while it or the baseline trains, as far as both have got."""
    wanted: dict[tuple[str, str, int], tuple[Task, Group, Floats]] = {}
    stops = {}
    for task in compared.tasks:
        measured = {g.label: (g, g.stop) for g in task.groups if g.stop is not None}
        for label, own in measured.items():
            sides = [own, measured[baseline]] if baseline in measured else [own]
            stop = stops[task.name, label] = min(reach for _, reach in sides)
            for group, _ in sides:
                wanted[task.name, group.label, stop] = task, group, positions(task, stop)
    probes = {
        (key, run): _probe(compared, run, where / task.scale(run), run.id in group.held)
        for key, (task, group, where) in wanted.items()
        for run in group.runs
        if run not in group.without_points
    }
    readings = dict(zip(probes, measure(session, [*probes.values()]), strict=True))
    metric = compared.query.metric
    unsolved = dict(zip(probes, lower_bounds(session, metric, [*probes.values()]), strict=True))
    found = {}
    for key, (task, group, where) in wanted.items():
        seeds = [
            _whole(task, group, run, where, probes.get((key, run)), readings.get((key, run)))
            for run in group.runs
        ]
        scores, areas = np.array(seeds).swapaxes(0, 1)
        bounds = [unsolved.get((key, run), metric in TIMES_TO_SOLVE) for run in group.runs]
        found[key] = Outcome(task, group, where, scores, areas, bounds)
    for (name, _, stop), outcome in found.items():
        outcome.baseline = found.get((name, baseline or "", stop))
    return {cell: found[*cell, stop] for cell, stop in stops.items()}


def _probe(compared: ComparedRuns, run: Run, steps: Floats, held: bool) -> Probe:
    series = compared.series_by_run[run.id]
    steps = np.minimum(steps, series.last_step) if held else steps
    return Probe(
        series, steps, compared.window(run), compared.window(run, compared.query.area_window)
    )


def _whole(
    task: Task, group: Group, run: Run, where: Floats, probe: Probe | None, reading: Reading | None
) -> Reading:
    """In the task's unit, and with a failed run counted past its end as the user chose."""
    curve, area = reading or (where * 0, where * 0)
    if run.id not in group.held:
        return Reading(curve, area * task.scale(run))
    past = np.maximum(where - (probe.series.last_step * task.scale(run) if probe else 0), 0)
    if (level := group.held[run.id]) is not None:
        curve = np.where(past > 0, level, curve)
    return Reading(curve, area * task.scale(run) + past * curve)

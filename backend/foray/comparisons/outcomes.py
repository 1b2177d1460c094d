"""Each group's scores and areas, seed by seed, and the estimates made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.intervals import Interval, Sample, mean_and_band, ratio
from foray.comparisons.compared_runs import ComparedRuns, Task
from foray.comparisons.groups import Group
from foray.comparisons.queries import Goal
from foray.comparisons.schemas import Estimate, Values
from foray.records import Floats, Note
from foray.series.measure import Probe, measure

LEARNED_SHARE = 0.01
"""The share of the optimum's area below which a baseline has not learned."""


@dataclass
class Outcome:
    """A group that has data, measured at rising positions of which the last is the horizon."""

    task: Task
    group: Group
    positions: Floats
    scores: Floats
    """[seeds, positions]"""
    areas: Floats
    """[seeds, positions], between the curve and zero."""

    def sample(self, values: Floats) -> Sample:
        return self._draws.over(values)

    @cached_property
    def _draws(self) -> Sample:
        return Sample.of(self.scores, f"{self.task.name}\n{self.group.label}")

    @cached_property
    def score(self) -> Estimate | None:
        return over_seeds(self.scores[:, -1])

    @property
    def mean_return(self) -> Estimate | None:
        horizon = self.positions[-1]
        return over_seeds(self.areas[:, -1] / horizon) if horizon else None

    @cached_property
    def normalised(self) -> Floats | None:
        """Each run's scores by its own task's levels, which differ where tasks are pooled."""
        scales = [self.task.references_by_task[run.task].scale for run in self.group.runs]
        if None in scales or not np.isfinite(self.scores[:, -1]).all():
            return None
        zero, one = np.array(scales).T[:, :, None]
        normalised: Floats = (self.scores - zero) / (one - zero)
        return normalised

    @cached_property
    def area_above_floor(self) -> Floats:
        return self.areas - self.task.floor * self.positions


Outcomes = dict[tuple[str, str], Outcome]
"""By task and label."""


def at_horizon(task: Task) -> Floats:
    return np.array([task.horizon], np.float64)


def measure_groups(
    session: Session, compared: ComparedRuns, positions: Callable[[Task], Floats] = at_horizon
) -> Outcomes:
    where = {task.name: positions(task) for task in compared.tasks if task.horizon is not None}
    probes = [
        Probe(
            compared.series_by_run[run.id],
            where[task.name] / task.scale(run),
            compared.window(run),
            compared.window(run, compared.query.area_window),
        )
        for task in compared.tasks
        for _, run in task.compared
    ]
    readings = iter(measure(session, probes))
    outcomes = {}
    for task in compared.tasks:
        for group in (group for group in task.groups if group.runs):
            scores, areas = np.array([next(readings) for _ in group.runs]).swapaxes(0, 1)
            areas = areas * [[task.scale(run)] for run in group.runs]
            outcomes[task.name, group.label] = Outcome(task, group, where[task.name], scores, areas)
    return outcomes


def why_no_auppr(ours: Outcome, baseline: Outcome, goal: Goal) -> Note | None:
    """The reason that AuPPr has no meaning at the horizon, if it has none."""
    if goal == "min":
        message = "less is better here, so the score ratio at the horizon stands in for AuPPr"
        return Note(code="less_is_better", message=message)
    if not ours.positions[-1]:
        return Note(code="no_area", message="the horizon is step 0, so there is no area")
    top, bottom = ours.area_above_floor[:, -1].mean(), baseline.area_above_floor[:, -1].mean()
    if not np.isfinite([top, bottom]).all():
        return Note(code="not_finite", message="no AuPPr: an area holds NaN or infinite values")
    if min(top, bottom) < 0 and ours.task.references.floor is None:
        message = "no AuPPr: a mean return is negative and the task's floor is unknown. Give floor"
        return Note(code="floor_needed", message=message)
    if not _learned(baseline)[-1]:
        means = (
            f"{side.areas[:, -1].mean() / side.positions[-1]:.4g}" for side in (baseline, ours)
        )
        message = "no AuPPr: the baseline did not learn. Its mean return is {}, against {}"
        return Note(code="baseline_did_not_learn", message=message.format(*means))
    if top < -_rounding(ours)[-1]:
        message = "no AuPPr: the mean return lies below the floor. Give a lower floor"
        return Note(code="floor_needed", message=message)
    return None


def auppr_draws(ours: Outcome, baseline: Outcome) -> tuple[Floats, list[Sample]]:
    """[1 + resamples, positions], NaN where it has no meaning, and the samples behind it."""
    top, bottom = (side.sample(side.area_above_floor) for side in (ours, baseline))
    draws = ratio(top.means(), bottom.means())
    meaningful = _learned(baseline) & (top.values.mean(axis=0) >= -_rounding(ours))
    return np.where(meaningful, np.maximum(draws, 0), np.nan), [top, bottom]


def _rounding(outcome: Outcome) -> Floats:
    """A curve that lies on the floor can leave this much area by rounding alone."""
    return 1e-10 * abs(outcome.task.floor) * outcome.positions


def _learned(baseline: Outcome) -> np.typing.NDArray[np.bool_]:
    task, area = baseline.task, baseline.area_above_floor.mean(axis=0)
    optimum = task.references.levels.optimal
    least = 0 if optimum is None else LEARNED_SHARE * (optimum - task.floor) * baseline.positions
    learned: np.typing.NDArray[np.bool_] = (area > _rounding(baseline)) & (area >= least)
    return learned


def over_seeds(values: Floats) -> Estimate | None:
    """A mean with Student's interval. Leaving out a seed that diverged would flatter it."""
    return estimate(mean_and_band(np.sort(values))) if np.isfinite(values).all() else None


def estimate(interval: Interval) -> Estimate | None:
    value, low, high = json_values(np.ravel(interval))
    if value is None:
        return None
    if low is None or high is None:
        return Estimate(value=value)
    return Estimate(value=value, low=low, high=high)


def json_values(values: Floats) -> Values:
    boxed = values.astype(object)
    boxed[~np.isfinite(values)] = None
    return list(boxed.tolist())

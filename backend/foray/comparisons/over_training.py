"""Figures that are curves themselves: areas, results as training goes on, and profiles."""

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis import aggregates
from foray.analysis.intervals import Sample, percentile_interval
from foray.analysis.thinning import multiples, stride_for
from foray.comparisons.aggregation import SharedTasks
from foray.comparisons.compared_runs import ComparedRuns, Task
from foray.comparisons.grids import lines
from foray.comparisons.outcomes import auppr_draws, json_values, measure_groups
from foray.comparisons.queries import ComparisonQuery
from foray.comparisons.schemas import Area, Areas, Profiles, Progress, Trace
from foray.records import Floats

_SLICES = 256
_SHARES = np.arange(1, 33) / 32
_THRESHOLDS = 81


def areas(session: Session, query: ComparisonQuery) -> Areas:
    compared = lines(session, query, ["sketch"])
    items = [
        Area(
            task=task,
            label=label,
            x=outcome.positions.tolist(),
            y=json_values(np.diff(outcome.areas.mean(axis=0)) / np.diff(outcome.positions)),
            area=json_values(outcome.area_above_floor.mean(axis=0))[-1],
        )
        for (task, label), outcome in measure_groups(session, compared, _slice_edges).items()
    ]
    return Areas(**compared.report(), baseline=compared.baseline(query.baseline), items=items)


def _slice_edges(task: Task) -> Floats:
    horizon = task.horizon or 0
    return np.union1d(multiples(stride_for(horizon, _SLICES), 0, horizon), [horizon])


def progress(session: Session, query: ComparisonQuery) -> Progress:
    compared = lines(session, query, ["sketch"])
    baseline = compared.baseline(query.baseline)
    outcomes = measure_groups(session, compared, lambda task: _checkpoints(task, compared))
    common = SharedTasks(compared, outcomes, baseline)
    shared = [outcomes[task, common.labels[0]] for task in common.tasks]
    ends = [outcome.positions[-1] for outcome in shared]
    units = {outcome.task.in_frames for outcome in shared}
    alike = len(units) == 1 and max(ends) <= 1.02 * min(ends)
    x = shared[int(np.argmin(ends))].positions if alike else _SHARES
    out = Progress(
        **compared.report(*common.warnings()),
        baseline=baseline,
        axis=("frames" if True in units else "steps") if alike else "share",
        auppr=[],
        auppr_median=[],
        auppr_tasks=common.auppr_tasks,
        iqm=[],
        normalised_tasks=common.normalised_tasks,
    )
    for (task, label), ours in outcomes.items():
        if compared.goal == "max" and (theirs := outcomes.get((task, baseline or ""))):
            out.auppr.append(_trace(label, ours.positions, *auppr_draws(ours, theirs), task))
    for label in common.labels:
        if common.auppr_tasks:
            draws, samples = common.auppr(label)
            out.auppr_median.append(_trace(label, x, np.median(draws, axis=0), samples))
        if samples := common.normalised(label, slice(None)):
            out.iqm.append(_trace(label, x, aggregates.interquartile_mean(samples), samples))
    return out


def _checkpoints(task: Task, compared: ComparedRuns) -> Floats:
    """Equal shares of the horizon. For long runs each moves, by 0.2% at most, onto the sketch."""
    horizon = task.horizon or 0
    positions = horizon * _SHARES
    if any(compared.series_by_run[run.id].digest.sealed for _, run in task.compared):
        stride = stride_for(horizon, 512)
        positions[:-1] = np.round(positions[:-1] / stride) * stride
    return positions


def profiles(session: Session, query: ComparisonQuery) -> Profiles:
    compared = lines(session, query)
    common = SharedTasks(
        compared, measure_groups(session, compared), compared.baseline(query.baseline)
    )
    items = []
    if common.normalised_tasks:
        samples = {label: common.normalised(label) for label in common.labels}
        scores = np.concatenate([task.values for tasks in samples.values() for task in tasks])
        # A few games can lie a hundred times above human, and would squeeze the rest out of view.
        low, high = np.percentile(scores, [5, 90])
        x = np.linspace(min(np.floor(low * 4) / 4, 0), max(np.ceil(high), 1), _THRESHOLDS)
        items = [
            _trace(label, x, aggregates.performance_profile(tasks, x), tasks)
            for label, tasks in samples.items()
        ]
    report = compared.report(*common.warnings())
    return Profiles(**report, normalised_tasks=common.normalised_tasks, items=items)


def _trace(
    label: str, x: Floats, draws: Floats, samples: list[Sample], task: str | None = None
) -> Trace:
    value, low, high = map(json_values, percentile_interval(draws, *samples))
    return Trace(label=label, task=task, x=x.tolist(), value=value, low=low, high=high)

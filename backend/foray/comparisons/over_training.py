"""Figures that are curves themselves: areas, results as training goes on, and profiles."""

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis import aggregates
from foray.analysis.bootstrap import percentile_interval, share_interval
from foray.analysis.intervals import Interval
from foray.analysis.thinning import multiples, stride_for
from foray.comparisons import ratios
from foray.comparisons.aggregation import SharedTasks
from foray.comparisons.compared_runs import ComparedRuns
from foray.comparisons.estimates import json_values
from foray.comparisons.grids import select_lines
from foray.comparisons.outcomes import Outcome, measure_groups
from foray.comparisons.queries import ComparisonQuery
from foray.comparisons.schemas import Area, Areas, Profiles, Progress, Trace
from foray.comparisons.tasks import Task
from foray.records import Floats

_SLICES = 256
_SHARES = np.arange(1, 33) / 32
_THRESHOLDS = 81


def areas(session: Session, query: ComparisonQuery) -> Areas:
    compared = select_lines(session, query, ["sketch"])
    baseline = compared.baseline(query.baseline)

    def item(outcome: Outcome) -> Area:
        return Area(
            task=outcome.task.name,
            label=outcome.group.label,
            x=outcome.positions.tolist(),
            y=json_values(np.diff(outcome.areas.mean(axis=0)) / np.diff(outcome.positions)),
            area=json_values(outcome.area_above_floor.mean(axis=0))[-1],
        )

    items = []
    for outcome in measure_groups(session, compared, baseline, _slice_edges).values():
        items.append(item(outcome))
        if outcome.baseline and outcome.stop != outcome.baseline.group.stop:
            items[-1].baseline = item(outcome.baseline)
    return Areas(**compared.report(), baseline=baseline, items=items)


def _slice_edges(task: Task, stop: int) -> Floats:
    return np.union1d(multiples(stride_for(stop, _SLICES), 0, stop), [stop])


def progress(session: Session, query: ComparisonQuery) -> Progress:
    compared = select_lines(session, query, ["sketch"])
    baseline = compared.baseline(query.baseline)
    checkpoints = {task.name: _checkpoints(task, compared) for task in compared.tasks}
    outcomes = measure_groups(
        session, compared, baseline, lambda task, stop: np.minimum(checkpoints[task.name], stop)
    )
    shared = SharedTasks(compared, outcomes, baseline)
    units = {task.unit for task in compared.tasks if task.name in shared.tasks}
    ends = sorted((checkpoints[task] for task in shared.tasks), key=lambda own: own[-1])
    alike = len(units) == 1 and ends[-1][-1] <= 1.02 * ends[0][-1]
    x = ends[0] if alike else _SHARES
    out = Progress(
        **compared.report(*shared.warnings()),
        baseline=baseline,
        axis=units.pop() if alike else "share",
        auppr=[],
        auppr_median=[],
        auppr_tasks=shared.auppr_tasks,
        iqm=[],
        normalised_tasks=shared.normalised_tasks,
    )

    def reached(label: str, tasks: list[str]) -> int:
        """A line that is still training has no trace past its stop."""
        return min(int((checkpoints[task] <= outcomes[task, label].stop).sum()) for task in tasks)

    for (task, label), ours in outcomes.items():
        if compared.goal == "max" and ours.baseline and not ratios.why_no_ratios(ours, compared):
            interval = ratios.auppr(ours, ours.baseline, query.interval)
            out.auppr.append(
                _trace(label, checkpoints[task][: reached(label, [task])], interval, task)
            )
    for label in (label for label in shared.labels if not shared.why_none(label)):
        if not shared.why_no_auppr(label):
            draws, samples = shared.auppr(label)
            interval = shared.interval(np.median(draws, axis=0), samples, least=0)
            out.auppr_median.append(
                _trace(label, x[: reached(label, shared.auppr_tasks)], interval)
            )
        if samples := shared.normalised(label, slice(None)):
            interval = shared.interval(aggregates.interquartile_mean(samples), samples)
            out.iqm.append(_trace(label, x[: reached(label, shared.normalised_tasks)], interval))
    return out


def _checkpoints(task: Task, compared: ComparedRuns) -> Floats:
    """Equal shares of the horizon. For long runs each moves, by 0.2% at most, onto the sketch."""
    horizon = task.horizon or 0
    positions = horizon * _SHARES
    own = (compared.series_by_run.get(run.id) for group in task.groups for run in group.runs)
    if any(series and series.digest.sealed for series in own):
        stride = stride_for(horizon, 512)
        positions[:-1] = np.round(positions[:-1] / stride) * stride
    return positions


def profiles(session: Session, query: ComparisonQuery) -> Profiles:
    compared = select_lines(session, query)
    baseline = compared.baseline(query.baseline)
    shared = SharedTasks(compared, measure_groups(session, compared, baseline), baseline)
    samples = {
        label: tasks
        for label in shared.labels
        if not shared.why_none(label) and (tasks := shared.normalised(label))
    }
    items = []
    if samples:
        scores = np.concatenate([task.values for tasks in samples.values() for task in tasks])
        # A few games can lie a hundred times above human, and would squeeze the rest out of view.
        low, high = np.percentile(scores, [5, 90])
        x = np.linspace(min(np.floor(low * 4) / 4, 0), max(np.ceil(high), 1), _THRESHOLDS)
        method = percentile_interval if query.interval == "percentile" else share_interval
        items = [
            _trace(label, x, method(aggregates.performance_profile(tasks, x), tasks))
            for label, tasks in samples.items()
        ]
    report = compared.report(*shared.warnings())
    return Profiles(**report, normalised_tasks=shared.normalised_tasks, items=items)


def _trace(label: str, x: Floats, interval: Interval, task: str | None = None) -> Trace:
    value, low, high = (json_values(part[: len(x)]) for part in interval)
    return Trace(label=label, task=task, x=x.tolist(), value=value, low=low, high=high)

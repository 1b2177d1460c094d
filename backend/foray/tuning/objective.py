"""What a trial is worth: its result on each task, scaled by levels that all agents share."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.curves import quietly
from foray.comparisons.per_task import Options
from foray.comparisons.queries import Selection
from foray.comparisons.reference_scores import ReferenceScores
from foray.errors import headline
from foray.experiments.planning import BudgetedTask
from foray.experiments.schemas import Tuning
from foray.experiments.searches.levels import Scale
from foray.experiments.searches.planning import tasks_of
from foray.experiments.searches.tables import Search, Trial
from foray.records.divergence import DIVERGED
from foray.runs.service import facts_of
from foray.runs.tables import Run
from foray.series.lookup import find_series
from foray.series.measure import Probe, measure
from foray.series.packing import metric_key, usual_window
from foray.series.queries import RETURN
from foray.series.solving import lower_bounds


def score_trial(session: Session, trial: Trial, runs: Sequence[Run], tuning: Tuning) -> None:
    """Give a trial whose runs have ended its results, or the reason that it loses."""
    key = "train" if tuning.metric == RETURN else metric_key(tuning.metric)
    series = find_series(session, [run.id for run in runs], key)
    for run in runs:
        diverged = [note["message"] for note in run.warnings if note["code"] == DIVERGED]
        if run.status == "failed" or diverged:
            trial.error = f"Run {run.id} failed: {headline(run.error or ''.join(diverged))}"
            return
        if run.id not in series:
            trial.error = f"Run {run.id} gave no {tuning.metric}."
            return
    probes = [
        Probe(own, np.array([own.last_step], np.float64), usual_window(key), 1)
        for own in (series[run.id] for run in runs)
    ]
    by_task = defaultdict(list)
    readings = quietly(measure)(session, probes)
    bounds = lower_bounds(session, tuning.metric, probes)
    for run, probe, reading, unsolved in zip(runs, probes, readings, bounds, strict=True):
        area = reading.area[0] / max(probe.steps[0], 1)
        value = float(area if tuning.objective == "area" else reading.curve[0])
        if unsolved:
            value = _longest_time(run, tuning.metric)
        if not math.isfinite(value):
            trial.error = f"The {tuning.objective} of run {run.id} is not finite."
            return
        by_task[run.task].append(value)
    trial.results = {task: fmean(values) for task, values in by_task.items()}


def _longest_time(run: Run, metric: str) -> int:
    """The most that a time to solve could be in this run's budget, however its episodes went."""
    facts = facts_of(run)
    shortest = (facts and facts.horizon) or 1
    longest = (facts and facts.max_episode_steps) or shortest
    if metric == "episodes_to_solve":
        return run.budget_episodes or run.step // shortest
    return max(run.step, (run.budget_episodes or 0) * longest)


def value_of(trial: Trial, search: Search) -> float | None:
    """The mean of its scaled results. None if it has none, or a level is not fixed yet."""
    if trial.results is None or not trial.results.keys() <= search.levels.keys():
        return None
    return fmean(Scale(**search.levels[task]).of(value) for task, value in trial.results.items())


def ranked(search: Search) -> list[tuple[float, Trial]]:
    """The trials that have a value, the best first. Of equals, the earlier is the better."""
    sign = -1 if Tuning.model_validate(search.tuning).direction == "max" else 1
    valued = [(v, trial) for trial in search.trials if (v := value_of(trial, search)) is not None]
    return sorted(valued, key=lambda pair: sign * pair[0])


def has_levels(search: Search) -> bool:
    return all(task.name in search.levels for task in tasks_of(search))


def fix_levels(search: Search, all_searches: Sequence[Search], active: Sequence[Search]) -> None:
    """Take each task's from another search, else from the catalogue, else from the presets."""
    shared = {task: scale for other in all_searches for task, scale in other.levels.items()}
    levels, tasks = dict(search.levels), tasks_of(search)
    for task in tasks:
        if task.name in shared:
            levels.setdefault(task.name, shared[task.name])
        elif scale := _new_scale(task, Tuning.model_validate(search.tuning), active):
            levels[task.name] = scale.model_dump() | {"bounded": len(tasks) > 1}
    search.levels = levels


def _new_scale(task: BudgetedTask, tuning: Tuning, active: Sequence[Search]) -> Scale | None:
    example = Run(
        environment=task.task.entry.name,
        environment_params=task.params,
        task=task.name,
        optimum=task.task.facts.optimum,
    )
    known = ReferenceScores.of(example, task.name, Options.of(Selection(metric=tuning.metric)))
    if known.scale and known.scale[0] < known.scale[1]:
        return Scale(zero=known.scale[0], one=known.scale[1], source="references")
    rivals = [search for search in active if task.name in {own.name for own in tasks_of(search)}]
    if not all(search.trials and search.trials[0].ended for search in rivals):
        return None
    zero = next(level for level in (known.levels.random, known.floor, 0.0) if level is not None)
    # A distance from zero, and not the presets' spread, which vanishes where they do equally well.
    gaps = [abs(found[task.name] - zero) for s in rivals if (found := s.trials[0].results)]
    one = zero + max(gaps, default=0)
    return Scale(zero=zero, one=one if one > zero else zero + 1, source="presets")

"""The figures of each group on each task."""

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.intervals import Sample, percentile_interval, ratio
from foray.comparisons.cache import Cache, version
from foray.comparisons.compared_runs import ComparedRuns, Task
from foray.comparisons.groups import Group
from foray.comparisons.outcomes import (
    Outcome,
    Outcomes,
    auppr_draws,
    estimate,
    over_seeds,
    why_no_auppr,
)
from foray.comparisons.schemas import Estimate, Row, SampleComplexity
from foray.records import Floats, Note
from foray.runs.tables import Run
from foray.series.measure import Target, first_steps_reaching
from foray.text.wording import listed

_crossings: Cache[float] = Cache(megabytes=8)
_CROSSING_BYTES = 500


def make_rows(
    session: Session, compared: ComparedRuns, outcomes: Outcomes, baseline: str | None
) -> list[Row]:
    to_human = _sample_complexities(session, compared, outcomes, "human")
    to_ddqn_plus = _sample_complexities(session, compared, outcomes, "ddqn_plus")
    rows = []
    for task in compared.tasks:
        for group in task.groups:
            cell = task.name, group.label
            rows.append(row := _bare_row(task, group))
            if outcome := outcomes.get(cell):
                row.score, row.mean_return = outcome.score, outcome.mean_return
                row.sc, row.sc_plus = to_human.get(cell), to_ddqn_plus.get(cell)
                _against_baseline(row, outcome, outcomes.get((task.name, baseline or "")), compared)
                _against_levels(row, outcome)
    return rows


def _bare_row(task: Task, group: Group) -> Row:
    return Row(
        task=task.name,
        environment=task.environment,
        label=group.label,
        algorithm=group.algorithm,
        run_ids=group.run_ids,
        provisional=group.provisional,
        horizon=task.horizon,
        setting=group.setting,
        notes=list(group.notes),
    )


def _against_baseline(
    row: Row, ours: Outcome, baseline: Outcome | None, compared: ComparedRuns
) -> None:
    if baseline is None:
        row.notes.append(Note(code="no_baseline", message="the baseline has no data on this task"))
        return
    if reason := why_no_auppr(ours, baseline, compared.goal):
        row.notes.append(reason)
    else:
        row.auppr = _bootstrapped(row, *auppr_draws(ours, baseline))
    if row.score is None or row.score.value < 0:
        return
    if (score := baseline.score) and score.value > 0:
        samples = [side.sample(side.scores) for side in (ours, baseline)]
        row.score_ratio = _bootstrapped(row, ratio(*(side.means() for side in samples)), samples)
    else:
        message = "no score ratio: the baseline's score is not a positive number"
        row.notes.append(Note(code="divisor_not_positive", message=message))


def _against_levels(row: Row, ours: Outcome) -> None:
    if row.score is None or (row.mean_return is None and row.horizon):
        row.notes.append(Note(code="not_finite", message="a run has NaN or infinite values"))
    if row.score is None:
        return
    if ours.normalised is not None:
        row.normalised_score = over_seeds(ours.normalised[:, -1])
    if row.score.value < 0:
        message = "no score ratios: the score is negative"
        row.notes.append(Note(code="negative_score", message=message))
    levels = ours.task.references.levels
    row.human_ratio = _over_level(row, ours, "human", levels.human)
    row.ddqn_plus_ratio = _over_level(row, ours, "DDQN⁺", levels.ddqn_plus)
    needs = {
        "a human score (for SC and its ratio)": levels.human,
        "DDQN⁺'s score (for SC⁺ and its ratio)": levels.ddqn_plus,
        "the levels to normalise by (give random and human)": row.normalised_score,
    }
    if lacking := [what for what, known in needs.items() if known is None]:
        row.notes.append(Note(code="no_reference", message=f"this task lacks {listed(lacking)}"))


def _over_level(row: Row, ours: Outcome, name: str, level: float | None) -> Estimate | None:
    if level is None or row.score is None or row.score.value < 0:
        return None
    if level <= 0:
        message = f"no ratio to the {name} score, which is not positive"
        row.notes.append(Note(code="divisor_not_positive", message=message))
        return None
    sample = ours.sample(ours.scores)
    return _bootstrapped(row, sample.means() / level, [sample])


def _bootstrapped(row: Row, draws: Floats, samples: list[Sample]) -> Estimate | None:
    interval = percentile_interval(draws, *samples)
    message = "a ratio has no interval: some of the baseline's seeds are not above zero"
    note = Note(code="unbounded_interval", message=message)
    if np.isinf(interval.high).any() and note not in row.notes:
        row.notes.append(note)
    return estimate(interval)


def _sample_complexities(
    session: Session, compared: ComparedRuns, outcomes: Outcomes, level_name: str
) -> dict[tuple[str, str], SampleComplexity]:
    levels = {
        cell: level
        for cell, outcome in outcomes.items()
        if (level := getattr(outcome.task.references.levels, level_name)) is not None
        and compared.goal == "max"
    }
    wanted = [(run, level) for cell, level in levels.items() for run in outcomes[cell].group.runs]
    steps = iter(_first_steps(session, compared, wanted))
    found = {}
    for cell in levels:
        task, runs = outcomes[cell].task, outcomes[cell].group.runs
        needed = np.array([next(steps) * task.scale(run) for run in runs])
        in_time = needed <= outcomes[cell].positions[-1]
        median = float(np.median(np.where(in_time, needed, np.inf)))
        found[cell] = SampleComplexity(
            steps=median if np.isfinite(median) else None, reached=int(in_time.sum())
        )
    return found


def _first_steps(
    session: Session, compared: ComparedRuns, wanted: list[tuple[Run, float]]
) -> list[float]:
    """Where each run first reaches a level. No baseline or horizon changes that, so it is kept."""
    keys = [(version(run), compared.key, level, compared.window(run)) for run, level in wanted]
    steps = {key: step for key in keys if (step := _crossings.get(key)) is not None}
    targets = {
        key: Target(compared.series_by_run[run.id], level, compared.window(run))
        for key, (run, level) in zip(keys, wanted, strict=True)
        if key not in steps
    }
    for key, step in zip(targets, first_steps_reaching(session, [*targets.values()]), strict=True):
        steps[key] = step
        _crossings.put(key, step, _CROSSING_BYTES)
    return [steps[key] for key in keys]

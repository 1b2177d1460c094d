"""Who is compared on each task, up to where, and what readers should be warned of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, load_only

from foray.comparisons.groups import Group, choose_runs, differing, form_groups, protocol
from foray.comparisons.notes import gathered
from foray.comparisons.queries import Goal, Selection
from foray.comparisons.reference_scores import Options, ReferenceScores
from foray.comparisons.schemas import TaskOut
from foray.errors import InvalidInput, TooLarge, unknown
from foray.records import Note
from foray.runs.search import matching
from foray.runs.tables import Run
from foray.series.lookup import Part, Series, find_series
from foray.series.packing import metric_key, usual_window
from foray.series.queries import RETURN
from foray.series.read import metric_names
from foray.text.values import spell
from foray.text.wording import listed, natural

MAX_RUNS = 10_000
ENOUGH_SEEDS = 3
_USUAL_FRAMES_PER_STEP = 4
_COLUMNS = load_only(
    *(Run.source, Run.origin, Run.algorithm, Run.label, Run.params, Run.seed, Run.status),
    *(Run.environment, Run.environment_params, Run.task, Run.optimum),
    *(Run.experiment_id, Run.key, Run.fingerprint, Run.started_at),
    *(Run.frames_per_step, Run.already_means, Run.created_at, Run.revision),
)
_WARNED = ("duplicate_seed", "parameters_differ", "experiments_pooled")
_LESS_IS_BETTER = re.compile("regret|loss|to_solve", re.IGNORECASE)


@dataclass
class Task:
    name: str
    groups: list[Group]
    references_by_task: dict[str, ReferenceScores]
    """By the task's name before pooling."""
    references: ReferenceScores
    in_frames: bool
    horizon: int | None = None
    horizon_run: Run | None = None
    horizon_label: str | None = None
    notes: list[Note] = field(default_factory=list)

    @property
    def environment(self) -> str:
        return self.groups[0].selected[0].environment

    @property
    def floor(self) -> float:
        return self.references.floor or 0.0

    @property
    def compared(self) -> list[tuple[Group, Run]]:
        return [(group, run) for group in self.groups for run in group.runs]

    def scale(self, run: Run) -> int:
        """How many of the task's units one step of the run is."""
        return (run.frames_per_step or _USUAL_FRAMES_PER_STEP) if self.in_frames else 1

    def describe(self) -> TaskOut:
        zero, one = self.references.scale or (None, None)
        return TaskOut(
            task=self.name,
            environment=self.environment,
            unit="frames" if self.in_frames else "steps",
            horizon=self.horizon,
            horizon_run_id=self.horizon_run and self.horizon_run.id,
            horizon_label=self.horizon_label,
            floor=self.floor,
            levels=self.references.levels,
            normalised_from=zero,
            normalised_to=one,
            notes=self.notes,
        )


@dataclass
class ComparedRuns:
    query: Selection
    key: str
    """Which series of each run is compared."""
    series_by_run: dict[int, Series]
    tasks: list[Task]
    warnings: list[Note]

    @property
    def goal(self) -> Goal:
        return self.query.goal or ("min" if _LESS_IS_BETTER.search(self.query.metric) else "max")

    @property
    def groups(self) -> list[Group]:
        return [group for task in self.tasks for group in task.groups]

    @property
    def labels(self) -> list[str]:
        return sorted({group.label for group in self.groups}, key=natural)

    def window(self, run: Run, asked: int | None = None) -> int:
        if run.already_means and self.query.metric == RETURN:
            return 1
        return asked or self.query.window or usual_window(self.key)

    def baseline(self, asked: str | None) -> str | None:
        labels = self.labels
        if not labels or asked in labels:
            return asked if labels else None
        if asked:
            alike = [label for label in labels if label.casefold() == asked.strip().casefold()]
            if len(alike) != 1:
                raise InvalidInput(unknown("label", asked, labels), field="baseline")
            return alike[0]
        usual = {"ddqn": 0, "dqn": 1}

        def preference(group: Group) -> tuple[Any, ...]:
            ranks = (usual.get(name.casefold(), 2) for name in (group.label, group.algorithm))
            return not group.runs, *ranks, natural(group.label)

        return min(self.groups, key=preference).label

    def report(self, *warnings: Note) -> dict[str, Any]:
        """The fields of a `Report`."""
        of_tasks = [
            (task.name, note) for task in self.tasks for note in (*task.notes, *_few_seeds(task))
        ]
        of_groups = [
            (f"{group.label} on {group.task}", note)
            for group in self.groups
            for note in group.notes
            if note.code in _WARNED
        ]
        return {
            "metric": self.query.metric,
            "goal": self.goal,
            "labels": self.labels,
            "tasks": [task.describe() for task in self.tasks],
            "warnings": [*self.warnings, *gathered([*of_tasks, *of_groups]), *warnings],
        }


def select_runs(session: Session, query: Selection, parts: Sequence[Part] = ()) -> ComparedRuns:
    """Every group as launched, before a grid is reduced."""
    options = Options.of(query)
    wanted = select(Run).where(matching(session, query)).order_by(Run.id).limit(MAX_RUNS + 1)
    runs = session.scalars(wanted.options(_COLUMNS)).all()
    if len(runs) > MAX_RUNS:
        raise TooLarge(f"a comparison takes at most {MAX_RUNS:,} runs. Narrow it with a filter")
    ids = [run.id for run in runs]
    key = query.phase if query.metric == RETURN else metric_key(query.metric)
    series_by_run = find_series(session, ids, key, parts)
    by_task: dict[str, list[Group]] = defaultdict(list)
    for group in sorted(form_groups(runs, query.pool), key=lambda group: natural(group.label)):
        choose_runs(group, series_by_run, query.status)
        by_task[group.task].append(group)
    tasks = [
        _task(name, by_task[name], series_by_run, options) for name in sorted(by_task, key=natural)
    ]
    warnings = [*_unused(options, query.pool, runs, by_task)] if runs else []
    if runs and not series_by_run and query.metric != RETURN:
        message = unknown("metric", query.metric, [RETURN, *metric_names(session, ids)])
        warnings.append(Note(code="unknown_metric", message=message))
    return ComparedRuns(query, key, series_by_run, tasks, warnings)


def _task(
    name: str, groups: list[Group], series_by_run: dict[int, Series], options: Options
) -> Task:
    selected = [run for group in groups for run in group.selected]
    runs = [run for group in groups for run in group.runs]
    examples = {run.task: run for run in selected}
    references_by_task = {
        task: ReferenceScores.of(run, name, options) for task, run in examples.items()
    }
    references = ReferenceScores.mean([references_by_task[run.task] for run in runs or selected])
    in_frames = len({run.frames_per_step for run in runs} - {None}) > 1
    task = Task(name, groups, references_by_task, references, in_frames)
    if runs:
        _set_horizon(task, series_by_run, options.until.get(name, task.environment))
        task.notes += _protocol_notes(task)
    return task


def _set_horizon(task: Task, series_by_run: dict[int, Series], until: float | None) -> None:
    ends = {run.id: series_by_run[run.id].last_step * task.scale(run) for _, run in task.compared}
    group, run = min(task.compared, key=lambda pair: (ends[pair[1].id], pair[1].id))
    if until is not None and until < ends[run.id]:
        task.horizon = int(until)
        return
    task.horizon, task.horizon_run, task.horizon_label = ends[run.id], run, group.label
    longest = int(min(max(ends.values()), until or float("inf")))
    if longest > 1.05 * task.horizon:
        message = (
            f"figures stop at {'frame' if task.in_frames else 'step'} {task.horizon:,}, where run "
            f"{run.id} of {group.label} ends, though others reach {longest:,}"
        )
        task.notes.append(Note(code="unequal_horizons", message=message))


def _protocol_notes(task: Task) -> Iterator[Note]:
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    played = [(group.label, protocol(run)) for group, run in task.compared]
    for part in differing([parts for _, parts in played]):
        for label, parts in played:
            if part in parts:
                users[part][spell(parts[part])].append(label)
    differences = [
        f"{part} is {listed(f'{value} for {listed(who, 3)}' for value, who in values.items())}"
        for part, values in sorted(users.items())
        if len(values) > 1
    ]
    if differences:
        message = f"protocols differ: {'; '.join(differences)}"
        message += ". Figures are over frames" if task.in_frames else ""
        yield Note(code="protocols_differ", message=message)
    unsaid = [group.label for group, run in task.compared if not run.frames_per_step]
    if task.in_frames and unsaid:
        message = f"{_USUAL_FRAMES_PER_STEP} frames a step are assumed for {listed(unsaid)}"
        yield Note(code="frames_assumed", message=message)


def _few_seeds(task: Task) -> Iterator[Note]:
    if few := [group.label for group in task.groups if 0 < len(group.runs) < ENOUGH_SEEDS]:
        message = (
            f"fewer than {ENOUGH_SEEDS} seeds for {listed(few)}. One seed gives no interval, and "
            "two an unreliable one"
        )
        yield Note(code="few_seeds", message=message)


def _unused(
    options: Options, pooled: list[str], runs: Sequence[Run], tasks: Iterable[str]
) -> Iterator[Note]:
    names = {*tasks, *(run.task for run in runs), *(run.environment for run in runs)}
    folded = {"", *(name.casefold() for name in names)}
    for option in (options.until, options.floor, options.random, options.human):
        if strays := [task for task in option.values if task not in folded]:
            message = f"{option.field} names {listed(strays)}, which no selected run is on"
            yield Note(code="unused_option", message=message)
    for name in pooled:
        if not any(name in run.environment_params for run in runs):
            yield Note(code="unused_option", message=f"no selected task has {name!r} to pool")

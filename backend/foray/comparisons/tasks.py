"""One task of a comparison: its lines, its unit, and the horizon at which their figures stop."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from foray.comparisons.groups import Group
from foray.comparisons.per_task import Options
from foray.comparisons.protocols import differences
from foray.comparisons.queries import Failed, Selection
from foray.comparisons.reference_scores import ReferenceScores
from foray.comparisons.schemas import TaskOut, Unit
from foray.comparisons.seeds import named
from foray.errors import InvalidInput
from foray.records import Note
from foray.runs.correcting import family_of
from foray.runs.tables import UNFINISHED, Run
from foray.series.lookup import Series
from foray.text.wording import listed

_NEARLY_ALL = 0.9
"""A run that ends under this share of its budget, or of `until`, sets no horizon."""
_CHOICES = {
    "last": "Each holds its last value to the horizon (failed=last)",
    "floor": "Each counts with the task's floor from there on (failed=floor)",
    "drop": "They are left out (failed=drop), which flatters the agent",
}


@dataclass
class Task:
    name: str
    groups: list[Group]
    references_by_task: dict[str, ReferenceScores]
    """By the task's name before pooling."""
    references: ReferenceScores
    frames_per_step: set[int]
    """The values that its runs are known to have."""
    unit: Unit = "steps"
    until: float | None = None
    """The user's horizon, in `unit`."""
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

    def frames(self, run: Run) -> int | None:
        """The frames in one of the run's steps. On Atari, only the run itself can say."""
        repeats = self.frames_per_step - {1} or family_of(run.environment) == "atari"
        return run.frames_per_step or (None if repeats else 1)

    def scale(self, run: Run) -> int:
        """How many of the task's units one step is, for a run that has figures."""
        return (self.frames(run) or 1) if self.unit == "frames" else 1

    def note(self, code: str, message: str) -> None:
        self.notes.append(Note(code=code, message=message))

    def describe(self) -> TaskOut:
        zero, one = self.references.scale or (None, None)
        return TaskOut(
            task=self.name,
            environment=self.environment,
            unit=self.unit,
            horizon=self.horizon,
            horizon_run_id=self.horizon_run and self.horizon_run.id,
            horizon_label=self.horizon_label,
            frames_unknown={
                group.label: ids
                for group in self.groups
                if (ids := [run.id for run in group.drawn if not self.frames(run)])
            },
            floor=self.floor,
            levels=self.references.levels,
            normalised_from=zero,
            normalised_to=one,
            notes=self.notes,
        )


def make_task(
    name: str,
    groups: list[Group],
    series: Mapping[int, Series],
    options: Options,
    query: Selection,
) -> Task:
    """Also settles, for each group, where its figures stop or why it has none."""
    selected = [run for group in groups for run in group.selected]
    runs = [run for group in groups for run in group.runs]
    examples = {run.task: run for run in selected}
    by_task = {task: ReferenceScores.of(run, name, options) for task, run in examples.items()}
    references = ReferenceScores.mean([by_task[run.task] for run in runs or selected])
    # A line that is still training does not change the unit of those that have finished.
    finished = [group for group in groups if group.runs and not group.training]
    settled = finished if finished and query.protocols == "same" else groups
    deciding = [run for group in settled for run in group.drawn]
    known = {run.frames_per_step for run in deciding if run.frames_per_step}
    task = Task(name, groups, by_task, references, known)
    _set_unit(task, deciding, options)
    measured = [group for group in groups if group.runs and _fits_unit(task, group)]
    with_points = [run for group in measured for run in group.runs if run.id in series]
    ends = {run: series[run.id].last_step * task.scale(run) for run in with_points}
    _set_horizon(task, measured, ends, query.failed)
    for group in measured:
        _refuse_late_start(task, group, series)
        _settle(task, group, ends, query.failed)
    if said := differences([(group.label, parts) for group in groups for parts in group.played]):
        over = ". Figures are over frames" if task.unit == "frames" else ""
        task.note("protocols_differ", f"protocols differ: {said}{over}")
    return task


def _set_unit(task: Task, runs: list[Run], options: Options) -> None:
    until = options.until.find(task.name, task.environment)
    frames = {task.frames(run) for run in runs}
    task.unit = "frames" if len(task.frames_per_step) > 1 else "steps"
    if until is None:
        return
    task.until = until.value
    if until.unit == "frames" and len(frames) == 1 and (each := frames.pop()):
        task.until = max(until.value // each, 1)
    elif until.unit == "frames":
        task.unit = "frames"
    elif task.unit == "frames":
        raise InvalidInput(
            f"the runs on {task.name} take {listed(sorted(task.frames_per_step))} frames a step, "
            "so a number of steps is no common horizon. Give it in frames, such as 50M frames",
            field="until",
        )


def _fits_unit(task: Task, group: Group) -> bool:
    unknown = [run for run in group.runs if task.unit == "frames" and not task.frames(run)]
    if unknown:
        message = f"no figures over frames: the frames per step of {named(unknown)} are unknown"
        group.refuse("frames_unknown", message)
    return not unknown


def _set_horizon(
    task: Task, groups: list[Group], ends: Mapping[Run, int], failed: Failed | None
) -> None:
    labels = {run: g.label for g in groups for run in g.runs if run not in g.failed}
    ended = [run for run in labels if run.status not in UNFINISHED]
    whole = [run for run in ended if not _abandoned(run)]
    long_enough = [run for run in whole if ends[run] >= _NEARLY_ALL * (task.until or 0)]
    if setters := long_enough or whole or ended or [*labels]:
        run = min(setters, key=lambda run: (ends[run], run.id))
    elif ends and (failed or task.until):
        labels = {run: group.label for group in groups for run in group.runs}
        run = max(ends, key=lambda run: ends[run])
    else:
        return
    if task.until is not None and task.until < ends[run]:
        task.horizon = int(task.until)
        return
    task.horizon, task.horizon_run, task.horizon_label = ends[run], run, labels[run]
    where = f"{task.unit[:-1]} {task.horizon:,}, where run {run.id} of {labels[run]} ends"
    longest = max(ends[run] for run in setters or ends)
    if task.until and task.until > 1.1 * max(ends.values()) and ended:
        asked = f"{task.until:,.0f} {task.unit}"
        task.note("until_past_runs", f"no run comes near {asked}, so figures stop at {where}")
    elif (longest := int(min(longest, task.until or longest))) > 1.05 * task.horizon:
        task.note("unequal_horizons", f"figures stop at {where}, though others reach {longest:,}")


def _abandoned(run: Run) -> bool:
    spent = run.budget.share_used(run.step, run.episodes)
    return run.status not in UNFINISHED and spent is not None and spent < _NEARLY_ALL


def _refuse_late_start(task: Task, group: Group, series: Mapping[int, Series]) -> None:
    """An episode was played before it ended, but an evaluation says nothing of earlier steps."""
    own = {run: series[run.id] for run in group.runs if run.id in series}
    if task.horizon is not None and (
        late := [
            run
            for run, it in own.items()
            if it.key != "train" and it.first_step * task.scale(run) > task.horizon
        ]
    ):
        group.refuse(
            "starts_late", f"no figures: the first value of {named(late)} is past the horizon"
        )


def _settle(task: Task, group: Group, ends: Mapping[Run, int], failed: Failed | None) -> None:
    short = [run for run in group.runs if task.horizon is None or ends.get(run, -1) < task.horizon]
    broken = [run for run in short if run in group.failed]
    abandoned = [run for run in short if run not in broken and _abandoned(run)]
    group.failed = broken + abandoned
    for code, runs, what in (
        ("failed_seeds", broken, "diverged or failed before the horizon"),
        ("abandoned_seeds", abandoned, "stopped far short of their budget, before the horizon"),
    ):
        if runs:
            said = f"{len(runs)} of {group.seeds} seeds {what} ({named(runs)})"
            _count_broken(task, group, runs, failed, Note(code=code, message=said))
    short = [run for run in short if run not in group.failed]
    if ended := [run for run in short if run.status not in UNFINISHED]:
        where = f"{task.unit[:-1]} {min(ends[run] for run in ended):,}"
        message = f"no figures: {named(ended)} ended at {where}, before the horizon. Lower until"
        group.refuse("ended_short", message)
    if group.runs and not group.refusal:
        group.stop = min((ends[run] for run in short), default=task.horizon)


def _count_broken(
    task: Task, group: Group, runs: list[Run], failed: Failed | None, said: Note
) -> None:
    floors = {run.id: task.references_by_task[run.task].floor for run in runs}
    if failed is None:
        advice = "Train them again, or choose failed=last, floor or drop"
        group.refuse(said.code, f"no figures: {said.message}. {advice}")
    elif failed == "last" and any(run in group.without_points for run in runs):
        advice = "Not all have a last value, so choose failed=floor or drop"
        group.refuse(said.code, f"no figures: {said.message}. {advice}")
    elif failed == "floor" and None in floors.values():
        group.refuse(
            "floor_needed", f"no figures: {said.message}, and the floor is unknown. Give floor"
        )
    else:
        group.note("failed_choice", f"{said.message}. {_CHOICES[failed]}")
        if failed == "drop":
            group.runs = [run for run in group.runs if run not in runs]
        else:
            group.held |= floors if failed == "floor" else dict.fromkeys(floors)

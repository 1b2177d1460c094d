"""One task of a comparison, with its lines."""

from dataclasses import dataclass, field

from foray.comparisons.groups import Group
from foray.comparisons.reference_scores import ReferenceScores
from foray.comparisons.schemas import TaskOut, Unit
from foray.records import Note
from foray.runs.applying_corrections import family_of
from foray.runs.tables import Run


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

"""A run on its way in: what its files say, with what the user has said of it so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from foray.catalog.tasks import canonical_environment, task_name
from foray.imports import finishing
from foray.imports.drafts import Draft, Found
from foray.imports.paths import known_environment
from foray.imports.schemas import Answers, WaitingRun
from foray.imports.uploads import File
from foray.records import RunInfo
from foray.runs.applying_corrections import corrected, split_task, task_of
from foray.runs.corrections import Corrections

Source = Callable[[str | None], Sequence[Draft | Found]]
"""Gives the runs of some files. What they say may depend on the environment that is given."""


@dataclass(eq=False)
class Candidate:
    source: Source
    index: int
    """Its place among the runs of its source."""
    files: list[File]
    number: int
    """Its place among the runs of its first file."""
    answers: dict[str, Any] = field(default_factory=dict)
    evaluation: "Candidate | None" = None
    """Its evaluations, where they were logged apart."""
    environment: str | None = None
    """The one to read it with. It is a guess until the overrides of the environment are given."""

    @property
    def read(self) -> Draft | Found:
        return self.source(self.environment)[self.index]

    @property
    def given(self) -> Answers:
        return Answers.model_construct(**self.answers)

    def give(self, name: str, value: Any) -> None:
        """A later answer builds on an earlier one where it can, and otherwise replaces it."""
        if name == "label" and value:
            value = value.replace("{label}", self.answers.get("label") or "{label}")
        elif name == "params":
            value = self.answers.get("params", {}) | (value or {})
        elif name == "environment":
            self.environment = value
        self.answers[name] = value

    def questions(self) -> dict[str, str]:
        read = self.read
        return finishing.questions(read, self.given) if isinstance(read, Draft) else {}

    def describe(self) -> WaitingRun:
        """What is known of it without turning its rows into points."""
        read, given = self.read, self.given
        known: dict[str, Any]
        if isinstance(read, Found):
            info = self._info(read)
            known = info.model_dump(include={"label", "seed", "params", "frames_per_step"})
            known |= {"task": task_of(info), "already_means": info.already_means}
        else:
            task = finishing.environment_of(read, given)
            stated = read.means if read.means_stated else None
            known = {
                "label": finishing.label_of(read, given),
                "task": task and task_name(*canonical_environment(*split_task(task))),
                "seed": finishing.seed_of(read, given),
                "params": read.params | (given.params or {}),
                "frames_per_step": given.frames_per_step or read.frames_per_step,
                "already_means": given.points == "means" if given.points else stated,
            }
        files = [str(file.path) for file in self.all_files]
        return WaitingRun.model_construct(
            format=read.format, files=files, number=self.number, asks=[], **known
        )

    @property
    def all_files(self) -> list[File]:
        return [*dict.fromkeys(self.files + (self.evaluation.files if self.evaluation else []))]

    def finish(self) -> Found:
        read = self.read
        if isinstance(read, Draft):
            found = finishing.finish(read, self.given)
        else:
            found = replace(read, record=replace(read.record, info=self._info(read)))
        found.number, found.corrections = self.number, self._corrections()
        return found

    def _corrections(self) -> Corrections:
        values = {name: v for name, v in self.answers.items() if name in Corrections.model_fields}
        if environment := values.get("environment"):
            values["environment"] = known_environment(environment) or environment
        return Corrections.model_construct(**values)

    def _info(self, found: Found) -> RunInfo:
        """Under another name, a run folder is another run than the one that it was written for."""
        before = found.record.info
        info = corrected(before, self._corrections())
        old, new = ((i.label, i.algorithm, task_of(i), i.seed) for i in (before, info))
        if old != new:
            info.key = finishing.run_key(before.key, *new)
        return info

"""Which runs each override reaches, and refusing one that reaches none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from foray.errors import InvalidInput, Problem
from foray.imports.candidates import Candidate
from foray.imports.drafts import Draft
from foray.imports.finishing import label_of
from foray.imports.patterns import Pattern, selects
from foray.imports.pooling import clashing_folders
from foray.imports.schemas import Answers, FileAnswers, Overrides
from foray.imports.uploads import File
from foray.records import Note
from foray.runs.applying_corrections import family_of
from foray.runs.corrections import Corrections
from foray.text.wording import listed, plural
from foray.validation import parse

COLUMNS = ("step_column", "length_column", "return_column", "tag")
FOR_READERS = (*COLUMNS, "phase", "decimal")
NAMING = ("algorithm", "label", "seed", "params")
MEASURING = ("step_scale", "unit", "frames_per_step", "restarts", "points")
"""Both in the order in which they are given, since one answer may raise the next question."""
_MAY_BE_UNKNOWN = ("seed", "frames_per_step")


@dataclass(eq=False)
class Rule:
    """The overrides of the whole import, or one entry of its corrections."""

    values: dict[str, Any]
    files: str | None = None
    run: int | None = None
    obeyed: set[str] = field(default_factory=lambda: {"decimal"})
    refusals: dict[str, str] = field(default_factory=dict)
    """By override, why a file could not obey it."""

    def covers(self, files: Sequence[File]) -> bool:
        return not self.files or any(selects(self.files, file.path) for file in files)


class Overriding:
    """The overrides of one import, and a record of which were obeyed."""

    def __init__(self, overrides: Overrides) -> None:
        names = set(Answers.model_fields)
        self.general = Rule(overrides.model_dump(include=names, exclude_defaults=True))
        self._scoped = [Rule(_stated(e), e.files, e.run) for e in overrides.corrections]
        self._pattern = cache(Pattern)
        self._scoped_for = cache(lambda run: [r for r in self._scoped if r.covers(run.files)])
        self.notes: list[Note] = []
        self.questions: list[Problem] = []
        for rule in (self.general, *self._scoped):
            if "pattern" in rule.values:
                self._pattern(rule.values["pattern"])
            for name in (*FOR_READERS, "pattern") if rule.run is not None else ():
                if name in rule.values:
                    cause = f"{name} holds for a whole file, so give {rule.files} no run"
                    raise InvalidInput(cause, field="corrections")

    def rules_for(self, files: Sequence[File]) -> dict[str, Rule]:
        """By override, the rule that has the last word on these files."""
        rules = (rule for rule in (self.general, *self._scoped) if rule.covers(files))
        return {name: rule for rule in rules for name in rule.values}

    def read_pattern(self, files: Sequence[File]) -> dict[str, Any] | None:
        """What the user's layout makes of the files. None if they do not fit it."""
        if (rule := self.rules_for(files).get("pattern")) is None:
            return {}
        rule.obeyed.add("pattern")
        values = self._pattern(rule.values["pattern"]).read(files[0].path)
        return values and parse(Corrections, values, "pattern").model_dump(exclude_unset=True)

    def give(self, names: Sequence[str], runs: Sequence[Candidate], *, whole_files: bool) -> None:
        """Hand out these overrides. With `whole_files`, those for single runs are held back."""
        for name in names:
            takers = [run for run in runs if _takes(run, name)]
            if takers and name in self.general.values:
                self._give_general(name, takers)
            self._give_scoped(name, takers, lambda number: number is None or not whole_files)

    def give_to_single_runs(self, names: Sequence[str], runs: Sequence[Candidate]) -> None:
        for name in names:
            takers = [run for run in runs if _takes(run, name)]
            self._give_scoped(name, takers, lambda number: number is not None)

    def _give_scoped(
        self, name: str, runs: Sequence[Candidate], due: Callable[[int | None], bool]
    ) -> None:
        for run in runs:
            for rule in self._scoped_for(run):
                if name in rule.values and due(rule.run) and rule.run in (None, run.number):
                    rule.obeyed.add(name)
                    for log in filter(None, (run, run.evaluation)):
                        log.give(name, rule.values[name])

    def _give_general(self, name: str, runs: Sequence[Candidate]) -> None:
        value = self.general.values[name]
        self.general.obeyed.add(name)
        open_runs = [] if "{label}" in str(value) else _leaving_open(name, runs)
        replaces = not open_runs and name in ("environment", "label") and "{label}" not in value
        if replaces and not self._may_replace(name, value, runs):
            return
        if 0 < len(open_runs) < len(runs):
            message = (
                f"{name} {value} answers for {plural(len(open_runs), 'run')} that left it open, "
                f"such as that of {open_runs[0].files[0].path}. The others keep their own"
            )
            self.notes.append(Note(code="answered_some", message=message))
        for run in open_runs or runs:
            run.give(name, value)

    def _may_replace(self, name: str, value: str, runs: Sequence[Candidate]) -> bool:
        """Files named apart may be seeds of one agent, but two games are never one."""
        described = [run.describe() for run in runs]
        read = sorted({str(run.label if name == "label" else run.task)[:80] for run in described})
        if len(read) > 1 and name == "label":
            message = f"the label {value!r} now stands for all of these: {listed(read, 10)}"
            self.notes.append(Note(code="labels_merged", message=message))
        elif len(read) > 1:
            message = (
                f"the files name {listed(read)}, and none leaves its environment open. To replace "
                "one, correct only its files"
            )
            self.questions.append(Problem(name, message))
            return False
        return True

    def refusals(self) -> Iterator[Problem]:
        """The columns that no file has."""
        for rule in (self.general, *self._scoped):
            for name in sorted(rule.refusals.keys() - rule.obeyed):
                yield Problem(name, rule.refusals[name])

    def ignored(self) -> Iterator[Problem]:
        for rule in (self.general, *self._scoped):
            for name in sorted(rule.values.keys() - rule.obeyed - rule.refusals.keys()):
                if rule.files:
                    where = rule.files + ("" if rule.run is None else f", run {rule.run},")
                    yield Problem("corrections", f"{where} names no run that takes {name}")
                else:
                    yield Problem(name, "has no meaning for any of these files. Leave it out")


def _stated(entry: FileAnswers) -> dict[str, Any]:
    values = entry.model_dump(include=set(Answers.model_fields), exclude_unset=True)
    return {name: v for name, v in values.items() if v not in (None, []) or name in _MAY_BE_UNKNOWN}


def _takes(run: Candidate, name: str) -> bool:
    """What a logging script left unsent goes to its run as the script described it."""
    read = run.read
    return isinstance(read, Draft) or (name in Corrections.model_fields and not read.unsent)


def _is_labelled(run: Candidate) -> bool:
    """By its files or the pattern. An algorithm that was given only stands in for a label."""
    read = run.read
    return "label" in run.answers or not isinstance(read, Draft) or bool(label_of(read, Answers()))


def _leaving_open(name: str, runs: Sequence[Candidate]) -> list[Candidate]:
    """The runs that an override is the answer for."""
    if name == "params":
        return []
    if name in ("label", "algorithm"):
        doubtful = {run for clash in clashing_folders(runs) for run in clash}
        return [run for run in runs if run in doubtful or not _is_labelled(run)]
    if name == "environment":
        return [run for run in runs if run.describe().task is None]
    if name == "seed":
        return [run for run in runs if run.describe().seed is None]
    asked = [run for run in runs if name in run.questions()]
    if name == "frames_per_step":
        atari = {run: known for run in runs if family_of((known := run.describe()).task) == "atari"}
        unknown = [run for run, known in atari.items() if not known.frames_per_step]
        return [*dict.fromkeys(asked + unknown)] or [*atari]
    return asked

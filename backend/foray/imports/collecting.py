"""From files to runs: reading them, giving each the overrides that are meant for it, and asking."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from foray.errors import InvalidInput, Problem
from foray.exports.archive import Manifest
from foray.http.schemas import MAX_NAME_LENGTH
from foray.imports import formats, limits
from foray.imports.candidates import Candidate, Source
from foray.imports.checks import checked
from foray.imports.copies import find_copies
from foray.imports.drafts import Draft, Found, Reading
from foray.imports.overriding import COLUMNS, FOR_READERS, MEASURING, NAMING, Overriding, Rule
from foray.imports.patterns import selects
from foray.imports.pooling import clashing_folders, clashing_seeds, pair_evaluations, summaries
from foray.imports.readers import folders
from foray.imports.returns import NoResults
from foray.imports.schemas import Overrides, Skipped, WaitingRun
from foray.imports.spill import Spill
from foray.imports.uploads import File, Upload, check_limit, check_totals, gather
from foray.records import Episodes, Note, Points

_NO_ROWS = "holds no row with both a step and a return"


@dataclass
class Contents:
    runs: list[Found] = field(default_factory=list)
    waiting: list[WaitingRun] = field(default_factory=list)
    questions: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    manifest: Manifest | None = None


def collect(uploads: Iterable[Upload], overrides: Overrides) -> Contents:
    collector = _Collector(overrides)
    collector.read(uploads)
    collector.finish(collector.override())
    return collector.contents


class _Collector:
    def __init__(self, overrides: Overrides) -> None:
        self.contents = Contents()
        self._overrides, self._overriding = overrides, Overriding(overrides)
        self._runs: list[Candidate] = []
        self._asked: dict[Candidate, dict[str, str]] = {}
        """The questions that do not arise from a run's own rows."""
        self._empty: list[tuple[formats.Job, NoResults]] = []
        self._excluding: set[str] = set()
        self._numbers: Counter[object] = Counter()
        self._counts: Counter[str] = Counter()
        self._spill = Spill()

    def read(self, uploads: Iterable[Upload]) -> None:
        files, contents = gather(uploads, self._is_wanted), self.contents
        if not (files or contents.skipped):
            raise InvalidInput("send at least one file, or a zip that holds one", field="files")
        for unused in (name for name in self._overrides.exclude if name not in self._excluding):
            contents.questions.append(Problem("exclude", f"{unused} names none of the files"))
        if self._overrides.format in (None, "foray"):
            contents.manifest, run_folders, files = folders.claim(files)
            for folder in run_folders:
                self._read_folder(folder)
        check_totals(len(files), sum(file.size for file in files))
        jobs, unread = formats.jobs(files, self._overrides.format)
        contents.skipped += unread
        for job in jobs:
            self._read_job(job)
        self._settle_empty(alone=not (self._runs or contents.waiting or contents.manifest))

    def _settle_empty(self, *, alone: bool) -> None:
        """Files with no results are skipped, unless the import has no others."""
        for job, error in self._empty:
            if alone and error.problems[0].field != "files":
                self._wait(job, error)
            else:
                self._skip(job.files, job.files[0].cause(error))
        if alone and self._empty and not self.contents.waiting:
            raise self._empty[0][1]

    def _is_wanted(self, file: File) -> bool:
        if names := [name for name in self._overrides.exclude if selects(name, file.path)]:
            self._excluding.update(names)
            self._skip([file], "is excluded")
        return not names

    def _read_folder(self, folder: folders.RunFolder) -> None:
        rule = self._overriding.rules_for([folder.description]).get("decimal")
        decimal = rule.values["decimal"] if rule else None
        reading = Reading(Overrides(decimal=decimal), self.contents.skipped)
        try:
            runs = list(folders.read(folder, reading))
        except InvalidInput as error:
            if error.problems[0].field == "files":
                raise
            self.contents.questions += error.problems
            return
        for found in runs:
            self._counts["own points"] += sum(map(len, _batches(found)))
            if self._counts["own points"] > limits.MAX_POINTS:
                self._spill.move(found.record)
        self._add(lambda _: runs, runs)

    def _read_job(self, job: formats.Job) -> None:
        rules = self._overriding.rules_for(job.files)
        options = {
            name: rules[name].values[name]
            for name in FOR_READERS
            if name in rules and (name in job.takes or name not in COLUMNS)
        }
        # A reader may count differently on Atari. The likeliest environment saves reading twice.
        environment = (self._overriding.read_pattern(job.files) or {}).get("environment")
        if "environment" in rules:
            environment = rules["environment"].values["environment"]
        named = set(options)
        try:
            drafts, reading = _read_with_columns_present(job, environment, options, rules)
        except NoResults as error:
            self._empty.append((job, error))
            return
        except InvalidInput as error:
            if error.problems[0].field == "files":
                raise
            self._wait(job, error)
            return
        self.contents.skipped += reading.skipped
        for name in options:
            if any(name != "phase" or _is_in_phase(draft, options[name]) for draft in drafts):
                rules[name].obeyed.add(name)
        for name in sorted(named - options.keys()) if drafts else ():
            message = f"{job.files[0].path} has no such {name}, so its own names were used"
            self.contents.warnings.append(Note(code="answered_some", message=message))
        for draft in drafts:
            series = *draft.returns.values(), *draft.metrics.values()
            self._counts.update(runs=1, points=sum(len(one.x) for one in series))
        check_limit(self._counts["points"], limits.MAX_POINTS, "episodes and metric values")
        check_limit(self._counts["runs"], limits.MAX_RUNS, "runs")
        for run in self._add(_source(job, options, environment, drafts), drafts):
            run.environment, run.answers["step_column"] = environment, options.get("step_column")

    def _add(self, source: Source, runs: Sequence[Draft | Found]) -> list[Candidate]:
        before = len(self._runs)
        for index, read in enumerate(runs):
            first = read.files[0]
            if isinstance(read, Draft) and not read.returns:
                self._skip([first], _NO_ROWS)
                continue
            named = self._overriding.read_pattern(read.files)
            run = Candidate(source, index, read.files, self._numbers[first.path], named or {})
            self._numbers[first.path] += 1
            self._runs.append(run)
            if named is None:
                cause = "does not fit the pattern. Change the pattern, or exclude the file"
                self._ask([run], "pattern", f"{first.path} {cause}")
        return self._runs[before:]

    def override(self) -> list[Candidate]:
        """The runs without their copies, each with the answers that are meant for it."""
        overriding, runs = self._overriding, self._runs
        overriding.give(["environment"], runs, whole_files=True)
        for run in runs:
            run.environment = run.answers.get("environment")
        overriding.give(NAMING, runs, whole_files=True)
        copies = find_copies(runs)
        for copy, original in copies.items():
            self._skip(copy.files, f"belongs to a copy of the run in {original.files[0].path}")
        logs = [run for run in runs if run not in copies]
        repeated = summaries(logs)
        for row, log in repeated.items():
            self._skip(row.files[:1], f"only its one row for the run in {log.files[0].path}")
        logs = [run for run in logs if run not in repeated]
        runs = pair_evaluations(logs)
        overriding.give_to_single_runs(["environment", *NAMING], runs)
        for evaluation in filter(None, (run.evaluation for run in runs)):
            # Each evaluation stands alone at its step, so only training decides the kind of points.
            evaluation.answers["points"] = "episodes"
        overriding.give(MEASURING, logs, whole_files=False)
        for first, *others in clashing_folders(runs):
            message = (
                f"{first.files[0].path} and {others[-1].files[0].path} are both read as "
                f"{first.describe().label!r}. Give that label if they are seeds of one agent, or "
                "else a pattern or corrections that give each its own label or phase"
            )
            self._ask([first, *others], "label", message)
        for first, *others in clashing_seeds(runs):
            known = first.describe()
            message = (
                f"{first.files[0].path} and {others[0].files[0].path} hold different runs that "
                f"would both be seed {known.seed} of {known.label} on {known.task}, and count "
                "once. Correct the seed or label of one, or exclude it"
            )
            self._ask([first, *others], "seed", message)
        return runs

    def finish(self, runs: Sequence[Candidate]) -> None:
        contents, overriding = self.contents, self._overriding
        for run in runs:
            asked = (run.evaluation.questions() if run.evaluation else {}) | run.questions()
            if asked := self._asked.get(run, {}) | asked:
                contents.questions += (Problem(*question) for question in asked.items())
                known = dict(run.describe()) | {"asks": [*asked]}
                contents.waiting.append(checked(WaitingRun, known, run.files[0]))
            elif (found := _finished(run)).record.episodes or found.format == "foray":
                contents.runs.append(found)
            else:
                self._skip(run.files[:1], _NO_ROWS)
        contents.questions += [*overriding.questions, *overriding.refusals()]
        if contents.runs and not contents.questions:
            contents.questions += overriding.ignored()
        contents.questions = [*dict.fromkeys(contents.questions)]
        contents.warnings += overriding.notes
        contents.skipped = [*{(s.file, s.reason): s for s in contents.skipped}.values()]

    def _ask(self, runs: Sequence[Candidate], name: str, message: str) -> None:
        for run in runs:
            self._asked.setdefault(run, {})[name] = message

    def _wait(self, job: formats.Job, error: InvalidInput) -> None:
        self.contents.questions += error.problems
        unknown = dict.fromkeys(("label", "task", "seed", "already_means", "frames_per_step"))
        known = {
            "format": job.format,
            "files": [str(file.path) for file in job.files],
            "asks": [name for name, _ in error.problems],
        }
        self.contents.waiting.append(WaitingRun(number=0, params={}, **unknown, **known))

    def _skip(self, files: Sequence[File], reason: str) -> None:
        self.contents.skipped += (Skipped(file=str(file.path), reason=reason) for file in files)


def _read_with_columns_present(
    job: formats.Job, environment: str | None, options: dict[str, Any], rules: dict[str, Rule]
) -> tuple[list[Draft], Reading]:
    """A column that is named for the whole import holds for the files that have it.

    One that this job's files lack is removed from `options`.
    """
    lacking: dict[str | None, str] = {}
    while True:
        reading = Reading(Overrides(environment=environment, **options))
        try:
            return job.read(reading), reading
        except InvalidInput as error:
            name, message = error.problems[0]
            if name in lacking:
                raise type(error)(lacking[name], field=name) from None
            if name not in COLUMNS or name not in options:
                raise
            rules[name].refusals.setdefault(name, message)
            if rules[name].files:
                raise
            lacking[name] = message
            del options[name]


def _source(
    job: formats.Job, options: dict[str, Any], environment: str | None, drafts: list[Draft]
) -> Callable[[str | None], list[Draft]]:
    @cache
    def read(wanted: str | None) -> list[Draft]:
        if wanted == environment:
            return drafts
        return job.read(Reading(Overrides(environment=wanted, **options)))

    return read


def _is_in_phase(draft: Draft, phase: str) -> bool:
    return phase == ("train" if "train" in draft.returns else "eval")


def _batches(found: Found) -> list[Episodes | Points]:
    return [*found.record.episodes.values(), *found.record.metrics.values()]


def _finished(run: Candidate) -> Found:
    found = run.finish()
    record = found.record
    if run.evaluation:
        evaluation = run.evaluation.finish()
        record.episodes |= evaluation.record.episodes
        record.metrics |= {
            name if name.startswith("eval") else f"eval/{name}"[:MAX_NAME_LENGTH]: points
            for name, points in evaluation.record.metrics.items()
        }
        record.info.warnings += evaluation.warnings
        found.files, found.warnings = run.all_files, record.info.warnings
    record.info.step = max([record.info.step, *(int(batch.step[-1]) for batch in _batches(found))])
    return found

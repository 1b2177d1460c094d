"""Handing each file of an import to the reader of its format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from foray.imports import configuration
from foray.imports.drafts import Draft, Reading
from foray.imports.grouping import LOGGERS_NAMES, by_folder
from foray.imports.paths import is_test_of, read_path, without_name, without_phase
from foray.imports.readers import (
    arrays,
    dopamine,
    json_rows,
    mlflow,
    sacred,
    sb3,
    table,
    tensorboard,
)
from foray.imports.returns import NoResults
from foray.imports.schemas import Format, Skipped
from foray.imports.uploads import File


class Reader(Protocol):
    """A module of `readers`."""

    @property
    def TAKES(self) -> Sequence[str]:
        """The overrides of columns and tags that it obeys."""

    def find(self, files: list[File]) -> Iterable[list[File]]:
        """Its files among `files`, in the groups that are read together."""

    def read(self, files: list[File], reading: Reading) -> Iterable[Draft]:
        """The runs of one group."""


READERS: dict[Format, Reader] = {
    "mlflow": mlflow,
    "sacred": sacred,
    "sb3": sb3,
    "dopamine": dopamine,
    "table": table,
    "tensorboard": tensorboard,
    "json": json_rows,
    "numpy": arrays,
}
"""A file goes to the first that finds it."""


@dataclass
class Job:
    format: Format
    files: list[File]
    repeats: list["Job"] = field(default_factory=list)
    """The same log in other forms, which are read only if this one has no returns."""
    is_test: bool = False
    """Whether it is named like another job, with test or eval in the place of train."""

    @property
    def takes(self) -> frozenset[str]:
        return frozenset(READERS[self.format].TAKES)

    def read(self, reading: Reading) -> list[Draft]:
        reading = replace(reading, is_test=self.is_test)
        forms, drafts = [self, *self.repeats], list[Draft]()
        while forms and not drafts:
            form = forms.pop(0)
            try:
                drafts = list(READERS[form.format].read(form.files, reading))
            except NoResults:
                if not forms:
                    raise
                reading.skip(form.files[0], "has nothing named for returns")
        for file in (file for repeat in forms for file in _logs(repeat.files)):
            reading.skip(file, f"repeats the {form.files[0].path.name} beside it")
        for draft in drafts:
            self._add_path(draft, reading)
        return drafts

    def _add_path(self, draft: Draft, reading: Reading) -> None:
        hints = read_path(draft.path)
        draft.params = draft.params or dict(hints.params)
        environment = draft.environment or reading.overrides.environment
        if environment and not hints.environment:
            draft.path = without_name(draft.path, environment)
        if self.is_test and [*draft.returns] == ["train"] and not reading.overrides.phase:
            draft.returns = {"eval": draft.returns["train"]}


def jobs(files: list[File], given: Format | None) -> tuple[list[Job], list[Skipped]]:
    """The jobs, in the order of their files, and the files that are no reader's."""
    found = list(_find(files, given))
    taken = {file for job in found for file in job.files}
    if given in READERS:
        # A file on its own is taken at the user's word, whatever its name.
        lone = [
            folder for folder in by_folder(files) if len(folder) == 1 and folder[0] not in taken
        ]
        found += [Job(given, folder) for folder in lone]
        taken.update(folder[0] for folder in lone)
    _mark_tests(found)
    places = {file: place for place, file in enumerate(files)}
    found = sorted(_without_repeats(found, files), key=lambda job: places[job.files[0]])
    unread = (file for file in files if file not in taken)
    return found, [Skipped(file=str(f.path), reason=_why_unread(f, given)) for f in unread]


def _find(files: list[File], given: Format | None) -> Iterator[Job]:
    for name, reader in READERS.items():
        if given in (None, name):
            offered = files
        elif given == "sb3" and name in ("table", "tensorboard"):
            offered = [file for file in files if sb3.is_log(file)]
        else:
            continue
        groups = list(reader.find(offered))
        yield from (Job(name, group) for group in groups)
        taken = {file for group in groups for file in _logs(group)}
        files = [file for file in files if file not in taken]


def _logs(files: list[File]) -> list[File]:
    """A file of configuration may serve several forms of a log."""
    return [file for file in files if file.name not in configuration.FILE_NAMES]


def _without_repeats(found: list[Job], files: list[File]) -> Iterator[Job]:
    folders = {file: place for place, folder in enumerate(by_folder(files)) for file in folder}
    firsts: dict[tuple[int, str], Job] = {}
    for job in found:
        file = job.files[0]
        loggers = job.format in ("sb3", "tensorboard") or file.name in LOGGERS_NAMES
        first = firsts.setdefault((folders[file], "" if loggers else file.path.stem), job)
        if first is not job and (loggers or job.format == "json"):
            first.repeats.append(job)
        else:
            yield job


def _mark_tests(found: list[Job]) -> None:
    """On its own, test in a name more often means a trial than an evaluation."""
    twins: dict[str, list[Job]] = defaultdict(list)
    for job in found:
        twins[without_phase(job.files[0].path)].append(job)
    for alike in twins.values():
        paths = {job.files[0].path for job in alike}
        for job in alike:
            job.is_test = any(is_test_of(job.files[0].path, other) for other in paths)


def _why_unread(file: File, given: Format | None) -> str:
    if file.name.endswith((".pkl", ".pickle", ".pt", ".pth")):
        return "is a pickle, which could run code, so it is never loaded"
    if file.name.endswith((".xlsx", ".xls", ".ods")):
        return "is a workbook. Save its sheet as CSV"
    if file.name.endswith(".wandb"):
        return "is W&B's own record of a run. Save the run's history as CSV or JSON lines"
    if file.name.endswith(".txt.gz"):
        return "is damaged, and cannot be unpacked"
    if file.name.endswith((".zip", ".gz", ".tar", ".tgz", ".7z")):
        return "is an archive that is not opened: only a zip or a gzipped text file is"
    if given:
        return f"is not in the format {given}"
    if file.name in configuration.FILE_NAMES:
        return "holds parameters, but lies beside no one log that they belong to"
    return "is in no format that Foray reads"

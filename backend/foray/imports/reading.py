"""Handing each uploaded file to the reader of its format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from foray.errors import InvalidInput, Problem
from foray.exports.archive import Manifest
from foray.http.schemas import MAX_NAME_LENGTH
from foray.imports import formats, limits
from foray.imports.drafts import Draft, Found, Reading
from foray.imports.finishing import finish
from foray.imports.paths import read_path
from foray.imports.readers import folders
from foray.imports.schemas import Overrides, Skipped
from foray.imports.uploads import File, check_limit
from foray.records import Episodes, Note, Points

_Job = Callable[[], Iterable[Draft | Found]]
_Origins = dict[tuple[str, str | None], dict[tuple[str, ...], File]]
"""By label and environment, a file from each of the folders above the label's."""


@dataclass
class Contents:
    runs: list[Found] = field(default_factory=list)
    questions: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    manifest: Manifest | None = None


def read_files(files: list[File], overrides: Overrides) -> Contents:
    reading = Reading(overrides)
    contents = Contents(skipped=reading.skipped)
    jobs: list[_Job] = []
    if overrides.format in (None, "foray"):
        contents.manifest, run_folders, files = folders.claim(files)
        jobs += [partial(folders.read, folder, reading) for folder in run_folders]
    found_jobs, unread = formats.jobs(files, overrides.format)
    jobs += [partial(job.read, reading) for job in found_jobs]
    reading.skipped += unread
    points = 0
    read_as: dict[str, set[str | None]] = defaultdict(set)
    origins: _Origins = defaultdict(dict)
    for run in (run for job in jobs for run in _asking(job, contents)):
        if isinstance(run, Draft):
            hints = read_path(run.path)
            read_as["label"].add(run.label or hints.label)
            read_as["environment"].add(run.environment or hints.environment)
            if hints.label and not (run.label or overrides.label):
                origins[hints.label, run.environment or hints.environment][hints.above] = run.files[
                    0
                ]
        for found in _asking(partial(_finished, run, reading), contents):
            assert isinstance(found, Found)
            record = found.record
            series: list[Episodes | Points] = [*record.episodes.values(), *record.metrics.values()]
            points += sum(map(len, series))
            record.info.step = max([record.info.step, *(int(batch.step[-1]) for batch in series)])
            contents.runs.append(found)
            check_limit(points, limits.MAX_POINTS, "episodes and metric values")
            check_limit(len(contents.runs), limits.MAX_RUNS, "runs")
    contents.runs = _with_evaluations_joined(contents.runs)
    for name, values in read_as.items():
        given, known = getattr(overrides, name), sorted(filter(None, values))
        if given and "{label}" not in given and len(known) > 1:
            listed = ", ".join(value[:80] for value in known[:10])
            message = f"the {name} {given!r} now stands for all of these: {listed}"
            contents.warnings.append(Note(code=f"{name}s_merged", message=message))
    contents.warnings += _pooled_folders(origins)
    return contents


def _pooled_folders(origins: _Origins) -> Iterator[Note]:
    """mine/tuned/ and theirs/tuned/ both give the label tuned."""
    for (label, _), files in origins.items():
        if len(files) > 1:
            first, second, *_ = (file.path for file in files.values())
            message = (
                f"{first} and {second} are both read as {label!r}, and so pool as seeds. If they "
                "are different agents, import them apart, each with a label"
            )
            yield Note(code="folders_pooled", message=message)


def _finished(run: Draft | Found, reading: Reading) -> Iterator[Found]:
    if isinstance(run, Found):
        yield run
    elif run.returns and (found := finish(run, reading.overrides)).record.episodes:
        yield found
    else:
        reading.skip(run.files[0], "holds no row with both a step and a return")


def _with_evaluations_joined(runs: list[Found]) -> list[Found]:
    """Many tools log a run's evaluations apart, as in DQN-train/ and DQN-eval/."""
    alike: dict[tuple[object, ...], list[Found]] = defaultdict(list)
    for run in runs:
        info = run.record.info
        alike[run.format, info.label, info.environment, info.seed, info.already_means].append(run)
    joined = set()
    for pair in alike.values():
        pair.sort(key=lambda run: [*run.record.episodes])
        phases = [[*run.record.episodes] for run in pair]
        if phases == [["eval"], ["train"]] and pair[0].format != "foray":
            evaluation, run = pair
            run.record.episodes |= evaluation.record.episodes
            run.record.metrics |= {
                name if name.startswith("eval") else f"eval/{name}"[:MAX_NAME_LENGTH]: points
                for name, points in evaluation.record.metrics.items()
            }
            run.record.info.step = max(run.record.info.step, evaluation.record.info.step)
            run.record.info.warnings += evaluation.warnings
            run.files, run.warnings = run.files + evaluation.files, run.record.info.warnings
            joined.add(id(evaluation))
    return [run for run in runs if id(run) not in joined]


def _asking(job: _Job, contents: Contents) -> Iterator[Draft | Found]:
    """What an override would settle is a question, and the other files are still read."""
    try:
        yield from job()
    except InvalidInput as error:
        if error.problems[0].field == "files":
            raise
        contents.questions += error.problems

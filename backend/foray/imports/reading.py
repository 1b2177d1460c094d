"""Handing each uploaded file to the reader of its format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath

from foray.errors import InvalidInput, Problem
from foray.exports.archive import Manifest
from foray.http.schemas import MAX_NAME_LENGTH
from foray.imports import limits
from foray.imports.drafts import Draft, Found, Reading
from foray.imports.finishing import finish
from foray.imports.paths import read_path
from foray.imports.readers import arrays, dopamine, folders, sb3, table, tensorboard
from foray.imports.schemas import Format, Overrides, Skipped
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
    for folder in _by_folder(files):
        jobs += _jobs(folder, reading)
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


def _by_folder(files: list[File]) -> list[list[File]]:
    """Files of one name from a folder dropped twice, or from no folder, never share a group."""
    found: dict[PurePosixPath, list[dict[str, File]]] = defaultdict(list)
    parents = {file.path.parent for file in files if file.name not in sb3.SETTINGS}
    for file in files:
        folder = file.path.parent
        # RL Zoo keeps the settings in a folder of their own, inside the run's.
        if file.name in sb3.SETTINGS and folder not in parents:
            folder = folder.parent
        group = next((group for group in found[folder] if file.name not in group), None)
        if group is None:
            found[folder].append(group := {})
        group[file.name] = file
    return [list(group.values()) for groups in found.values() for group in groups]


def _format_of(file: File, given: Format | None) -> Format | None:
    if given == "dopamine" or (file.name.endswith(".json") and not given):
        return "dopamine" if file.name.endswith(".json") else None
    if given in (None, "sb3") and (sb3.is_monitor(file) or sb3.is_evaluations(file)):
        return "sb3"
    if given in (None, "sb3", "tensorboard") and tensorboard.is_events(file):
        return "tensorboard"
    if given in (None, "numpy") and file.name.endswith((".npy", ".npz")):
        return "numpy"
    if file.name.endswith(table.SUFFIXES) and (given in (None, "table") or _is_progress(file)):
        return "table" if given in (None, "table", "sb3") else None
    return None


def _is_progress(file: File) -> bool:
    return file.name == "progress.csv"


def _jobs(files: list[File], reading: Reading) -> Iterator[_Job]:
    given = reading.overrides.format
    by_format: dict[Format | None, list[File]] = defaultdict(list)
    for file in files:
        by_format[_format_of(file, given)].append(file)
    if given and len(files) == 1 and by_format[None] and given != "foray":
        # A file on its own is taken at the user's word, whatever its name.
        by_format[given] = by_format.pop(None)
    progress = [file for file in by_format["table"] if _is_progress(file)]
    if by_format["sb3"]:
        settings = [file for file in by_format[None] if file.name in sb3.SETTINGS]
        by_format[None] = [file for file in by_format[None] if file not in settings]
        by_format["table"] = [file for file in by_format["table"] if file not in progress]
        logs = partial(_logs, progress, by_format.pop("tensorboard", []), reading)
        yield partial(sb3.read, [*by_format["sb3"], *settings], reading, logs)
    elif progress and by_format["tensorboard"]:
        for file in by_format.pop("tensorboard"):
            reading.skip(file, "repeats the progress.csv beside it")
    if by_format["tensorboard"]:
        yield partial(tensorboard.read, by_format["tensorboard"], reading)
    if by_format["numpy"]:
        yield partial(arrays.read, by_format["numpy"], reading)
    yield from (partial(dopamine.read, file, reading) for file in by_format["dopamine"])
    yield from (partial(table.read, file, reading) for file in by_format["table"])
    for file in by_format[None]:
        reading.skip(file, _why_unread(file, given))


def _logs(progress: list[File], events: list[File], reading: Reading) -> list[Draft]:
    logs = [draft for file in progress for draft in table.read(file, reading, optional=True)]
    return [*logs, *(tensorboard.read(events, reading, optional=True) if events else ())]


def _why_unread(file: File, given: Format | None) -> str:
    if file.name.endswith((".pkl", ".pickle", ".pt", ".pth")):
        return "is a pickle, which could run code, so it is never loaded"
    if file.name.endswith((".xlsx", ".xls", ".ods")):
        return "is a workbook. Save its sheet as CSV"
    if file.name.endswith((".zip", ".gz", ".tar", ".tgz", ".7z")):
        return "is an archive that is not opened: only a zip is, and none inside another"
    return f"is not in the format {given}" if given else "is in no format that Foray reads"

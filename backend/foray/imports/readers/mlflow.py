"""MLflow's two stores: the folder mlruns/, and a SQLite database such as mlflow.db."""

import re
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from foray.errors import ForayError
from foray.imports import configuration, limits
from foray.imports.drafts import Draft, Reading, Series, cut_off
from foray.imports.grouping import head, named
from foray.imports.paths import algorithm_in
from foray.imports.plain_yaml import read_mapping
from foray.imports.returns import SERIES_OVERRIDES, NoResults, fill_from_series, no_results
from foray.imports.uploads import File, check_limit
from foray.records import Status

TAKES = SERIES_OVERRIDES
_DATABASES = (".db", ".sqlite", ".sqlite3")
_TABLES = ("experiments", "runs", "params", "metrics")
_RUN_PARTS = ("meta.yaml", "params", "tags", "metrics", "artifacts")
_POINT = re.compile(r"\d{10,15} \S+( -?\d+( \S+ \S+)?)? *([\r\n]|$)")
_RANDOM_NAME = re.compile(r"[a-z]+-[a-z]+-\d+")
# The folder gives a status by its number. A job that is killed outright stays RUNNING.
_STATUSES: dict[str, Status] = {
    "4": "failed",
    "FAILED": "failed",
    "1": "cancelled",
    "RUNNING": "cancelled",
    "5": "cancelled",
    "KILLED": "cancelled",
}


@dataclass
class _Run:
    id: str
    name: str = ""
    experiment: str = ""
    status: str = ""
    params: dict[str, str] = field(default_factory=dict)
    points: dict[str, "array[float]"] = field(
        default_factory=lambda: defaultdict(lambda: array("d"))
    )
    """By metric, each point's time in milliseconds, value and step."""


def find(files: list[File]) -> Iterator[list[File]]:
    yield from ([f] for f in files if f.name.endswith(_DATABASES) and head(f, 6) == "SQLite")
    runs: dict[PurePosixPath, list[File]] = {}
    for file in files:
        if (folder := _run_folder(file)) is not None and _POINT.match(head(file, 200)):
            runs.setdefault(folder, []).append(file)
    metrics = {file for group in runs.values() for file in group}
    experiments = {file.path.parent: file for file in files if file.name == "meta.yaml"}
    for file in files:
        for folder in (parent for parent in file.path.parents if parent in runs):
            part = file.path.parts[len(folder.parts)]
            if part in _RUN_PARTS and file not in metrics:
                runs[folder].append(file)
    for folder, group in runs.items():
        yield group + ([experiments[folder.parent]] if folder.parent in experiments else [])


def _run_folder(file: File) -> PurePosixPath | None:
    """A metric's name may hold slashes, and so lie in folders below metrics/."""
    parts = file.path.parts[:-1]
    for place in range(len(parts)):
        # An experiment's id is a number. A folder of the user's own may be named metrics too.
        if parts[place] == "metrics" and (place < 2 or parts[place - 2].isdigit()):
            return PurePosixPath(*parts[:place])
    return None


def read(files: list[File], reading: Reading) -> Iterator[Draft]:
    folder = None if files[0].name.endswith(_DATABASES) else _run_folder(files[0])
    if folder is not None:
        yield from _read_folder(files, folder, reading)
        return
    [file], drafts, passed = files, [], []
    try:
        runs = _read_database(file)
    except ForayError as error:
        if "mlflow" in file.name or "mlruns" in file.name:
            raise
        # It may as well be Optuna's, or any other program's.
        raise NoResults(error.problems[0].message, field="files") from None
    for run in runs:
        try:
            drafts.append(_draft(run, files, file.path.parent, reading))
        except NoResults as error:
            passed.append((run.name or run.id, error))
    if not drafts:
        raise passed[0][1] if passed else no_results(file, "holds no run of MLflow's with metrics")
    for name, cause in passed:
        reading.skip(file, f"only its run {name[:80]!r}, which {file.cause(cause)}")
    yield from drafts


def _draft(run: _Run, files: list[File], above: PurePosixPath, reading: Reading) -> Draft:
    # MLflow makes up names such as bold-fox-123, which say nothing of the agent.
    made_up = _RANDOM_NAME.fullmatch(run.name) and not algorithm_in(run.name)
    names = "" if run.experiment == "Default" else run.experiment, "" if made_up else run.name
    path = above.joinpath(*(name.strip("/") for name in names))
    draft = Draft(format="mlflow", files=files, path=path, name=run.name[:200] or None)
    draft.identity, draft.status = f"run {run.id}", _STATUSES.get(run.status)
    configuration.configure(
        draft, {k: configuration.python_value(v) for k, v in run.params.items()}
    )
    tables = {name: np.reshape(points, (-1, 3)).T for name, points in run.points.items() if points}
    began = min((table[0].min() for table in tables.values()), default=0)
    series = {name: Series(t[2], t[1], elapsed=(t[0] - began) / 1e3) for name, t in tables.items()}
    fill_from_series(draft, series, reading.overrides)
    for name, points in series.items():
        # A script that passes no step gives every point the step 0.
        unstepped = len(points.x) > 1 and not points.x.any()
        if unstepped and any(points.x is returns.x for returns in draft.returns.values()):
            raise files[0].error(f"{name[:80]!r} was logged with no steps", "step_column")
    return draft


def _read_folder(files: list[File], folder: PurePosixPath, reading: Reading) -> Iterator[Draft]:
    run, cut = _Run(folder.name), []
    artifacts = dict.fromkeys(f for f in files if f.path.is_relative_to(folder / "artifacts"))
    for file in artifacts:
        reading.skip(file, "is an artifact of a run of MLflow's. Send it alone to import it")
    files = [file for file in files if file not in artifacts]
    for file in named(files, "meta.yaml"):
        facts = read_mapping(file)
        if facts.get("lifecycle_stage") == "deleted":
            reading.skip(files[0], "is of a run that was deleted in MLflow")
            return
        if file.path.parent != folder:
            run.experiment = str(facts.get("name") or "")
        else:
            run.status = str(facts.get("status"))
    for file in (file for file in files if file.path.is_relative_to(folder)):
        kind, _, name = file.path.relative_to(folder).as_posix().partition("/")
        if kind == "metrics":
            cut += _add_points(run, name, file)
        elif kind == "params":
            run.params[name] = file.text(limits.MAX_DESCRIPTION_BYTES)
        elif name == "mlflow.runName":
            run.name = file.text(limits.MAX_DESCRIPTION_BYTES).strip()
    draft = _draft(run, files, folder.parent, reading)
    draft.warnings += [cut_off(file, "line") for file in cut]
    yield draft


def _add_points(run: _Run, name: str, file: File) -> list[File]:
    """Gives `file` back if it was cut off. MLflow ends every line."""
    text = re.sub(r"\r\n?", "\n", file.text())
    check_limit(text.count("\n"), limits.MAX_ROWS, "rows", file.path)
    *lines, rest = text.split("\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                time, value, step = (*map(float, line.split()[:3]), 0.0)[:3]
                run.points[name].extend((time, value, step))
        except ValueError:
            raise file.error(f"line {number} is not a time, a value and a step") from None
    return [file] if rest.strip() else []


def _read_database(file: File) -> list[_Run]:
    """The copy is read in memory. Only plain tables are read, since a view can run anything."""
    content = bytearray(file.read())
    # A database in memory cannot be in write-ahead mode, which these two bytes turn on.
    content[18:20] = b"\1\1"
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(content)
            kinds = {row[1]: row[2] for row in database.execute("PRAGMA main.table_list")}
            if not all(kinds.get(name) == "table" for name in _TABLES):
                return []
            for name in _TABLES:
                if any(column[6] for column in database.execute(f"PRAGMA table_xinfo({name})")):
                    return []
            return _query(database, file)
    except (sqlite3.Error, TypeError, OverflowError, MemoryError) as error:
        raise file.error(f"cannot be read as MLflow's database: {error}") from None


def _query(database: sqlite3.Connection, file: File) -> list[_Run]:
    def rows(query: str) -> Iterator[Any]:
        for count, row in enumerate(database.execute(query), 1):
            check_limit(count, limits.MAX_ROWS, "rows", file.path)
            yield row

    live = "WHERE lifecycle_stage != 'deleted'"
    experiments = dict(rows(f"SELECT experiment_id, name FROM experiments {live}"))
    runs = {
        run: _Run(str(run), str(name or ""), str(experiments[experiment]), str(status))
        for run, name, experiment, status in rows(
            f"SELECT run_uuid, name, experiment_id, status FROM runs {live} ORDER BY start_time"
        )
        if experiment in experiments
    }
    check_limit(len(runs), limits.MAX_RUNS, "runs", file.path)
    for run, key, value in rows("SELECT run_uuid, key, value FROM params"):
        if run in runs:
            runs[run].params[str(key)] = str(value)
    points = "SELECT run_uuid, key, timestamp, value, step, is_nan FROM metrics ORDER BY rowid"
    for run, key, time, value, step, is_nan in rows(points):
        if run in runs:
            runs[run].points[str(key)].extend((time, np.nan if is_nan else value, step))
    return [run for run in runs.values() if run.points]

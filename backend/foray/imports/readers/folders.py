"""Foray's own output: run folders, alone or as an exported experiment."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, get_args
from urllib.parse import unquote

import numpy as np

from foray.exports.archive import ARCHIVE_FORMAT, ARCHIVE_VERSION, MANIFEST_NAME, Manifest
from foray.http.schemas import MAX_STEP
from foray.imports import columns, limits
from foray.imports.checks import checked, checked_info, checked_name
from foray.imports.drafts import Found, Reading, warning
from foray.imports.finishing import known, relabel, run_key
from foray.imports.sheets import Sheet, read_sheet
from foray.imports.uploads import File, check_limit
from foray.records import Episodes, Floats, Integers, Note, Phase, Points, RunRecord
from foray.records.folder import EPISODE_COLUMNS, FORMAT_VERSION, METRIC_COLUMNS, restore_cell
from foray.records.secrets import blank_secrets

_ARTIFACT = re.compile(r"artifacts/(.+)/(\d{1,15})(\.[A-Za-z0-9]{1,20})?")


@dataclass
class RunFolder:
    description: File
    values: dict[str, Any]
    files: dict[str, File] = field(default_factory=dict)
    """By path within the folder."""


def claim(files: list[File]) -> tuple[Manifest | None, list[RunFolder], list[File]]:
    """The first exported experiment, the run folders, and the files that are neither's."""
    found: dict[PurePosixPath, RunFolder] = {}
    manifests: dict[File, Manifest] = {}
    for file in files:
        if file.name == "run.json" and (values := _description(file, FORMAT_VERSION)):
            if file.path.parent in found:
                raise file.error("was sent twice. Send run folders under different names")
            found[file.path.parent] = RunFolder(file, values)
        values = _description(file, ARCHIVE_VERSION) if file.name == MANIFEST_NAME else None
        if values and values.get("format") == ARCHIVE_FORMAT:
            manifests[file] = checked(Manifest, values, file)
    rest = []
    for file in files:
        if parent := next((p for p in file.path.parents if p in found), None):
            found[parent].files[str(file.path.relative_to(parent))] = file
        elif file not in manifests:
            rest.append(file)
    for file, manifest in manifests.items():
        for name in manifest.runs:
            if file.path.parent / name not in found:
                raise file.error(f"lists the run {name[:80]!r}, which is missing")
    return next(iter(manifests.values()), None), [found[path] for path in sorted(found)], rest


def _description(file: File, newest: int) -> dict[str, Any] | None:
    """None for another tool's file of the same name."""
    values = file.json(limits.MAX_DESCRIPTION_BYTES)
    if not isinstance(values, dict) or "format_version" not in values:
        return None
    if (version := values["format_version"]) not in range(1, newest + 1):
        raise file.error(f"has format version {version!r:.20}, which needs a newer Foray")
    return values


def read(folder: RunFolder, reading: Reading) -> Iterator[Found]:
    given, description = reading.overrides, folder.description
    info = checked_info(blank_secrets(folder.values), description)
    changes = given.model_dump(include={"environment", "algorithm", "seed"}, exclude_none=True)
    changes["label"] = relabel(info.label, given)
    changes = {name: value for name, value in changes.items() if value != getattr(info, name)}
    if "environment" in changes:
        changes["environment_params"] = {}
    # The runs of one imported file may share a key.
    identified = info.source != "imported" and bool(info.key or info.started_at)
    if changes or not info.key:
        parts = info.key, info.started_at, info.label, info.environment, info.seed
        changes["key"] = run_key(*parts, changes)
    files = dict(folder.files)
    del files[description.path.name]
    warnings: list[Note] = []
    episodes = _sheet(files, "episodes.csv", EPISODE_COLUMNS, folder, reading, warnings)
    metrics = _sheet(files, "metrics.csv", METRIC_COLUMNS, folder, reading, warnings)
    artifacts = {}
    for path, file in files.items():
        if (match := _ARTIFACT.fullmatch(path)) is None:
            reading.skip(file, "is no part of a run folder")
            continue
        check_limit(file.size, limits.MAX_FILE_BYTES, "bytes", file.path)
        artifacts[checked_name(unquote(match[1]), file), int(match[2])] = file
    record = RunRecord(info, _episodes(episodes, warnings), _metrics(metrics))
    changes["warnings"] = [*info.warnings, *warnings]
    record.info = checked_info(info.model_dump() | changes, description)
    experiment = folder.values.get("experiment")
    yield Found(
        record=record,
        format="foray",
        files=[description],
        identified=identified,
        artifacts=artifacts,
        warnings=warnings,
        experiment=checked_name(experiment, description) if experiment else None,
    )


def _sheet(
    files: dict[str, File],
    name: str,
    header: tuple[str, ...],
    folder: RunFolder,
    reading: Reading,
    warnings: list[Note],
) -> Sheet:
    """With its columns in the order of `header`."""
    if (file := files.pop(name, None)) is None:
        raise folder.description.error(f"has no {name} beside it. Send the whole folder")
    sheet = read_sheet(file, reading.overrides.decimal, lambda cell: cell.lower() in header)
    if sheet is None:
        raise file.error(f"lacks the header {','.join(header)}")
    order = [sheet.header.index(columns.choose(n, [], sheet.header, file, "files")) for n in header]
    sheet.header, sheet.columns = list(header), [sheet.columns[i] for i in order]
    warnings += sheet.warnings
    return sheet


def _whole(sheet: Sheet, column: int) -> Integers:
    values = sheet.numbers(column, whole=True)
    if (bad := ~((values >= 0) & (values <= MAX_STEP) & (values == np.rint(values)))).any():
        line, name = sheet.lines[int(np.argmax(bad))], sheet.header[column]
        raise sheet.file.error(f"line {line}: the {name} is no whole number from 0 to {MAX_STEP:,}")
    return values.astype(np.int64)


def _rows_by_name(sheet: Sheet, cells: Iterable[str]) -> dict[str, Integers]:
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(cells):
        rows.setdefault(cell.strip(), []).append(row)
    check_limit(len(rows), limits.MAX_COLUMNS, "names", sheet.file.path)
    return {restore_cell(cell): np.array(found) for cell, found in rows.items()}


def _latest(rows: Integers, keys: Integers) -> Integers:
    """The last row of each key, by rising key."""
    backwards = rows[::-1]
    return backwards[np.unique(keys[backwards], return_index=True)[1]]


def _episodes(sheet: Sheet, warnings: list[Note]) -> dict[Phase, Episodes]:
    index, step, returns = _whole(sheet, 1), _whole(sheet, 2), sheet.numbers(3)
    length: Floats = known(np.floor(sheet.numbers(4, whole=True)))
    everything = Episodes(index, step, returns, length, known(sheet.numbers(5)))
    if not np.isfinite(returns).all():
        warnings.append(warning("missing_values", sheet.file, "left out the rows with no return"))
    episodes = {}
    for name, rows in _rows_by_name(sheet, map(str.lower, sheet.columns[0])).items():
        phase = next((phase for phase in get_args(Phase) if phase == name), None)
        if phase is None:
            line = sheet.lines[rows[0]]
            raise sheet.file.error(f"line {line}: the phase {name[:40]!r} is not train or eval")
        rows = _latest(rows[np.isfinite(returns[rows])], index)
        if (back := np.diff(step[rows]) < 0).any():
            line = sheet.lines[rows[int(np.argmax(back)) + 1]]
            raise sheet.file.error(f"line {line}: the step is below that of the episode before")
        if len(rows):
            episodes[phase] = everything[rows]
    return episodes


def _metrics(sheet: Sheet) -> dict[str, Points]:
    everything = Points(_whole(sheet, 1), sheet.numbers(2))
    return {
        checked_name(name, sheet.file): everything[_latest(rows, everything.step)]
        for name, rows in _rows_by_name(sheet, sheet.columns[0]).items()
    }

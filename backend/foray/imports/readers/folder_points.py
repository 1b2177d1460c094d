"""A run folder's episodes.csv and metrics.csv, of any size, read a piece at a time."""

import io
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import get_args

import numpy as np

from foray.http.schemas import MAX_STEP
from foray.imports import columns
from foray.imports.axis import known
from foray.imports.checks import checked_name
from foray.imports.drafts import warning
from foray.imports.sheets import Sheet, read_sheet
from foray.imports.uploads import ZIP_ERRORS, File
from foray.records import Episodes, Integers, Note, Phase, Points
from foray.records.divergence import is_finite, split_finite
from foray.records.folder import EPISODE_COLUMNS, METRIC_COLUMNS, restore_cell
from foray.records.points import joined

_PIECE_BYTES = 8 * 2**20
_MAX_LINE_BYTES = 2**20


def read_episodes(
    file: File, decimal: str | None, warnings: list[Note]
) -> tuple[dict[Phase, Episodes], dict[Phase, Points]]:
    """By phase: the episodes, and the returns that are not finite."""
    pieces: dict[Phase, list[Episodes]] = defaultdict(list)
    for sheet in _sheets(file, EPISODE_COLUMNS, decimal, warnings):
        length = known(np.floor(sheet.numbers(4, whole=True)))
        piece = Episodes(
            _whole(sheet, 1), _whole(sheet, 2), sheet.numbers(3), length, known(sheet.numbers(5))
        )
        given = np.ones(len(piece), bool)
        for row in np.flatnonzero(~is_finite(piece.returns)).tolist():
            given[row] = bool(sheet.columns[3][row].strip())
        if not given.all():
            warnings.append(warning("missing_values", file, "left out the rows with no return"))
        for name, rows in _rows_by_name(sheet).items():
            phase = next((phase for phase in get_args(Phase) if phase == name.lower()), None)
            if phase is None:
                line = sheet.lines[rows[0]]
                raise file.error(f"line {line}: the phase {name[:40]!r} is not train or eval")
            pieces[phase].append(piece[rows[given[rows]]])
    episodes, left_out = {}, {}
    for phase, some in pieces.items():
        finite, left_out[phase] = split_finite(joined(some))
        finite = finite[_last_of_each(finite.index)]
        if phase == "eval":
            # A script may evaluate an earlier step after a later one.
            finite = finite.in_step_order()
        if (back := np.diff(finite.step) < 0).any():
            index = finite.index[int(np.argmax(back)) + 1]
            raise file.error(f"episode {index}: the step is below that of the episode before")
        if len(finite):
            episodes[phase] = finite
    return episodes, left_out


def read_metrics(file: File, decimal: str | None, warnings: list[Note]) -> dict[str, Points]:
    pieces: dict[str, list[Points]] = defaultdict(list)
    for sheet in _sheets(file, METRIC_COLUMNS, decimal, warnings):
        piece = Points(_whole(sheet, 1), sheet.numbers(2))
        for name, rows in _rows_by_name(sheet).items():
            pieces[name].append(piece[rows])
    whole = ((name, joined(pieces.pop(name))) for name in list(pieces))
    return {checked_name(name, file): points[_last_of_each(points.step)] for name, points in whole}


def _sheets(
    file: File, header: tuple[str, ...], decimal: str | None, warnings: list[Note]
) -> Iterator[Sheet]:
    """With their columns in the order of `header`."""
    for lines_before, content in _pieces(file):
        piece = File(file.path, len(content), partial(io.BytesIO, content))
        sheet = read_sheet(piece, decimal, lambda cell: cell.lower() in header)
        if sheet is None:
            raise file.error(f"lacks the header {','.join(header)}")
        names = [columns.choose(name, [], sheet.header, file, "files") for name in header]
        sheet.columns = [sheet.columns[sheet.header.index(name)] for name in names]
        sheet.header, sheet.lines = list(header), [lines_before + line for line in sheet.lines]
        warnings += [note for note in sheet.warnings if note not in warnings]
        yield sheet


def _pieces(file: File) -> Iterator[tuple[int, bytes]]:
    """Whole lines under a copy of the first, and how many lines were passed over between them."""
    try:
        with file.open() as stream:
            first, lines_before = stream.readline(_MAX_LINE_BYTES), 0
            while True:
                rest = stream.read(_PIECE_BYTES) + stream.readline(_MAX_LINE_BYTES)
                if len(rest) == _PIECE_BYTES + _MAX_LINE_BYTES:
                    raise file.error(f"has a line of over {_MAX_LINE_BYTES:,} bytes")
                yield lines_before, first + rest
                lines_before += rest.count(b"\n")
                if len(rest) < _PIECE_BYTES:
                    return
    except ZIP_ERRORS as error:
        raise file.error(f"cannot be unpacked: {error}") from None


def _whole(sheet: Sheet, column: int) -> Integers:
    values = sheet.numbers(column, whole=True)
    if (bad := ~((values >= 0) & (values <= MAX_STEP) & (values == np.rint(values)))).any():
        line, name = sheet.lines[int(np.argmax(bad))], sheet.header[column]
        raise sheet.file.error(f"line {line}: the {name} is no whole number from 0 to {MAX_STEP:,}")
    return values.astype(np.int64)


def _rows_by_name(sheet: Sheet) -> dict[str, Integers]:
    rows: dict[str, list[int]] = defaultdict(list)
    for row, cell in enumerate(sheet.columns[0]):
        rows[cell.strip()].append(row)
    return {restore_cell(cell): np.array(found) for cell, found in rows.items()}


def _last_of_each(keys: Integers) -> Integers:
    """The last row of each key, by rising key."""
    return len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]

"""Delimited text as programs and spreadsheets really write it."""

import csv
import io
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from foray.imports import limits
from foray.imports.drafts import warning
from foray.imports.uploads import File, check_limit
from foray.records import Floats, Note
from foray.records.folder import restore_cell
from foray.text.wording import plural

_SEPARATORS = ("\t", ";", ",", "|", " ")
_HEADER_LINES = 200
_HEADER_CELLS = 500
SAMPLE_ROWS = 2_000
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "undefined", "-", "–", "—"}
_SPACING = str.maketrans({"−": "-", **dict.fromkeys(" \u00a0\u202f\u2009'’")})
# A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)")
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_NUMBER = {
    "point": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d\d\d?)*,\d{3})(\.\d*)?(e[-+]?\d+)?", re.I),
    "comma": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?", re.I),
}
_PLAIN = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}


def _number(cell: str, decimal: str) -> float | None:
    if cell.strip().lower() in _MISSING:
        return math.nan
    text = cell.strip().translate(_SPACING)
    if re.fullmatch(r"[-+]?inf(inity)?", text, re.I):
        return float(text)
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    try:
        return float(text.translate(_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(text) else None
    except ValueError:
        return None


def _is_number(cell: str) -> bool:
    readings = (_number(cell, decimal) for decimal in _NUMBER)
    return any(value is not None and not math.isnan(value) for value in readings)


def one_spelling(names: Sequence[str], *, fold_case: bool) -> list[str]:
    """Names that only look different, by their spaces or Unicode forms, take the first spelling."""
    first: dict[str, str] = {}
    spelled = {}
    for name in dict.fromkeys(names):
        tidy = " ".join(name.split())
        key = unicodedata.normalize("NFKC", tidy)
        spelled[name] = first.setdefault(key.casefold() if fold_case else key, tidy)
    return [spelled[name] for name in names]


@dataclass
class Sheet:
    file: File
    header: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]
    """The line on which each row ends."""
    separator: str
    decimal: str | None
    """The decimal mark, if the user gave it."""
    preamble: str = ""
    warnings: list[Note] = field(default_factory=list)

    def is_numeric(self, column: int) -> bool:
        """Whether most of its first filled cells are numbers."""
        filled = (cell for cell in self.columns[column] if cell.strip().lower() not in _MISSING)
        sample = list(islice(filled, 20))
        return 2 * sum(map(_is_number, sample)) > len(sample)

    def numbers(self, column: int, *, whole: bool = False) -> Floats:
        """NaN for an empty cell. In a `whole` column, 10,000 is ten thousand."""
        cells = self.columns[column]
        if self._mark == "point":
            if whole and not self.decimal and self.separator != ",":
                self._doubt_points(column)
            try:
                return np.array([float(cell or "nan") for cell in cells])
            except ValueError:
                pass
        values = {cell: self._value(cell, column, whole) for cell in dict.fromkeys(cells)}
        return np.array([values[cell] for cell in cells], np.float64)

    def names(self, column: int, *, fold_case: bool = False) -> list[str]:
        return one_spelling([*map(restore_cell, self.columns[column])], fold_case=fold_case)

    def _doubt_points(self, column: int) -> None:
        """Steps such as 10.000 may be grouped, though the other columns have decimal points."""
        dotted = [cell.strip() for cell in self.columns[column][:SAMPLE_ROWS] if "." in cell]
        if dotted and all(map(_GROUPED.fullmatch, dotted)):
            cause = f"the point in {dotted[0]!r} under {self.header[column][:80]!r} may group"
            raise self.file.error(f"{cause} thousands. Give the decimal mark", "decimal")

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark that the cells bear out."""
        if self.decimal:
            return self.decimal
        sample = (cell for cells in self.columns for cell in cells[:SAMPLE_ROWS])
        commas = False
        for cell in sample:
            if "," in cell or "." in cell:
                fitting = [mark for mark in _NUMBER if _number(cell, mark) is not None]
                if len(fitting) == 1:
                    return fitting[0]
                commas |= bool(fitting) and "," in cell
        return None if commas or self.separator == ";" else "point"

    def _value(self, cell: str, column: int, whole: bool) -> float:
        readings = [_number(cell, mark) for mark in ([self._mark] if self._mark else _NUMBER)]
        values = [value for value in readings if value is not None]
        ambiguous = len(values) == 2 and abs(values[0] - values[1]) > 0
        if values and (whole or not ambiguous):
            return max(values, key=abs)
        line = self.lines[self.columns[column].index(cell)]
        where = f"line {line}: {cell[:40]!r} under {self.header[column][:80]!r}"
        if ambiguous:
            cause = f"{where} may be {values[0]:g} or {values[1]:g}. Give the decimal mark"
            raise self.file.error(cause, "decimal")
        if _is_number(cell):
            raise self.file.error(f"{where} does not fit a decimal {self._mark}")
        raise self.file.error(f"{where} is not a number")


def read_sheet(file: File, decimal: str | None, is_known: Callable[[str], bool]) -> Sheet | None:
    """None if it has no header. A row with a name that `is_known` is preferred as the header."""
    text = file.text()
    check_limit(max(text.count("\n"), text.count("\r")), limits.MAX_ROWS, "rows", file.path)
    source = io.StringIO(text, newline="")
    first = list(islice(source, _HEADER_LINES))
    try:
        found = _find_header(first, is_known)
        if found is None:
            return None
        start, separator, header = found
        check_limit(len(header), limits.MAX_COLUMNS, "columns", file.path)
        cells = max(text.count(separator), len(header) * max(map(text.count, "\r\n")))
        check_limit(cells, limits.MAX_CELLS, "cells", file.path)
        source.seek(sum(map(len, first[: start + 1])))
        sheet = Sheet(file, header, [], [], separator, decimal, "".join(first[:start]))
        _fill(sheet, source, start + 1, ended=text.endswith(("\n", "\r")))
    except csv.Error as error:
        raise file.error(f"is not a table: {error}") from None
    return sheet


def _cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(
    lines: list[str], is_known: Callable[[str], bool]
) -> tuple[int, str, list[str]] | None:
    """Of the rows of names above the first numbers, the one with the most known names."""
    best, most = None, (-1, False)
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = _cells(line.lstrip("# "), separator)
            filled = [cell for cell in cells[:_HEADER_CELLS] if cell]
            numbers, known = sum(map(_is_number, filled)), sum(map(is_known, filled))
            if separator != " " and numbers > 1 and not known and best:
                return best
            if len(filled) < 2 or (numbers and not known) or line.startswith("#{"):
                continue
            # Words parted by spaces are more often a title than a header.
            if separator == " " and (known < len(filled) or set(line) & set(_SEPARATORS[:-1])):
                continue
            merit = (known, not numbers)
            if merit > most or (merit == most and best and best[2] != cells and best[0] < number):
                best, most = (number, separator, cells), merit
    return best


def _fill(sheet: Sheet, source: Iterator[str], skipped: int, *, ended: bool) -> None:
    header, width = sheet.header, len(sheet.header)
    reader = csv.reader(source, delimiter=sheet.separator, skipinitialspace=True)
    # One flat list: a list for each row would double the memory, and keep the collector busy.
    cells: list[str] = []
    lines = array("q")
    repeats = cuts = last_width = 0
    for row in reader:
        if not "".join(row).strip() or _COMMENT.match(row[0]):
            continue
        last_width = len(row)
        while len(row) > width and not row[-1].strip():
            row.pop()
        if row[-1].strip() == header[-1] and len(row) >= width and _ends_with(row, header):
            repeats += 1
            cuts += len(row) > width or row[0].strip() != header[0]
        elif len(row) > width:
            raise sheet.file.error(
                f"line {skipped + reader.line_num} has {len(row)} cells, but the header has "
                f"{width}. Are two rows run together, or is a decimal comma not in quotes?"
            )
        else:
            cells += row + [""] * (width - len(row))
            lines.append(skipped + reader.line_num)
    if cells and not ended and lines[-1] == skipped + reader.line_num:
        if last_width < width or _looks_cut(cells[width - 1 :: width][-50:]):
            del cells[-width:], lines[-1]
            cuts += 1
        else:
            doubt = "the last line has no line end. If the log was cut off, its last value may be"
            sheet.warnings.append(warning("no_line_end", sheet.file, f"{doubt} short"))
    if cuts:
        cut = f"left out {plural(cuts, 'row')} that ended midway, as when a job is killed"
        sheet.warnings.append(warning("cut_off", sheet.file, cut))
    if repeats:
        repeated = f"passed over {plural(repeats, 'repeated header')}"
        sheet.warnings.append(warning("repeated_header", sheet.file, repeated))
    sheet.columns, sheet.lines = [cells[i::width] for i in range(width)], lines


def _ends_with(row: list[str], header: list[str]) -> bool:
    """A restarted job may write its header straight after the half row that it left."""
    tail = [cell.strip() for cell in row[-len(header) :]]
    return tail[0].endswith(header[0]) and tail[1:] == header[1:]


def _looks_cut(cells: list[str]) -> bool:
    """Whether the last cell is the stump of a number like those above it."""
    *above, last = (cell.strip() for cell in cells)
    if not above or not all(map(_is_number, above)):
        return False
    if last.lower() in _MISSING - {"", "-"}:
        return False
    if not _is_number(last) or last.endswith((".", ",")):
        return True
    # A spreadsheet would not have written 3.0, so a bare 3 among such cells is no whole value.
    return last.lstrip("-").isdigit() and any(cell.endswith(".0") for cell in above)

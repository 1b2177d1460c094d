"""CSV and other delimited text with steps and returns."""

from collections.abc import Iterator

from foray.errors import InvalidInput
from foray.imports import columns, configuration
from foray.imports.drafts import Draft, Reading
from foray.imports.grouping import by_folder
from foray.imports.id_columns import ROLES
from foray.imports.known_logs import is_known_name
from foray.imports.readers.sheet_runs import OTHER_NAMES, names_a_run, read_runs
from foray.imports.returns import likely_returns
from foray.imports.schemas import Overrides
from foray.imports.sheets import find_header, read_rows
from foray.imports.uploads import File

TAKES = ("step_column", "length_column", "return_column", "tag")
_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")


def _is_known(name: str) -> bool:
    if not (plain := columns.plain(name)):
        return False
    if plain in OTHER_NAMES or is_known_name(name) or any(plain in ids for ids in ROLES.values()):
        return True
    return bool(columns.axis_merit(name) or (columns.return_merit(name) and len(name.split()) < 4))


def asked_names(given: Overrides) -> list[str]:
    names = given.step_column, given.length_column, given.tag, *given.return_column
    return [name for name in names if name]


def find(files: list[File]) -> Iterator[list[File]]:
    for folder in by_folder(files):
        logs = [file for file in folder if file.name.endswith(_SUFFIXES)]
        yield from configuration.with_each(logs, folder)


def read(files: list[File], reading: Reading, *, optional: bool = False) -> list[Draft]:
    """With `optional`, a log with no returns still gives a draft, for its metrics."""
    file, asked = files[0], asked_names(reading.overrides)
    names: list[str] = []
    try:
        header = find_header(file, lambda n: _is_known(n) or bool(columns.find(n, asked)))
        names = header.names if header else []
        if not header or not (any(map(columns.axis_merit, names)) or has_returns(names, asked)):
            cause = "has no column named for steps or returns. Name them to import it"
            reading.skip(file, cause if header else "holds no table with a header and rows")
            return []
        sheet = read_rows(file, header, reading.overrides.decimal)
        return read_runs(sheet, files, reading, "table", optional=optional)
    except InvalidInput as error:
        # Most .txt files among results are console output or notes.
        matters = has_returns(names, asked) and not file.name.endswith(".txt")
        if matters or error.problems[0].field != "files":
            raise
        reading.skip(file, file.cause(error))
        return []


def has_returns(names: list[str], asked: list[str]) -> bool:
    """Whether columns of these names may hold returns, or are among those `asked` for."""
    return bool(
        likely_returns(names)
        or any(columns.find(name, names) for name in (*asked, "value"))
        or (any(map(columns.axis_merit, names)) and any(map(names_a_run, names)))
    )

"""Printing. Results go to standard output and remarks to standard error, always as plain text."""

import json
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import typer
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Escapes, and the marks that reverse the direction of text, would let a label rewrite the screen.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNBOUNDED = 10_000


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    typer.echo(harmless(text))


def remark(text: str) -> None:
    typer.echo(harmless(text), err=True)


def print_document(text: str) -> None:
    """A file gets it exactly."""
    shown = harmless(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text
    sys.stdout.write(shown)


def print_json(value: Any) -> None:
    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(to_jsonable_python(value, inf_nan_mode="strings"), indent=2))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
) -> None:
    """`right` names the columns of numbers. A narrow terminal wraps cells, and cuts none."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        side: Any = "right" if name in right else "left"
        table.add_column(Text(harmless(name)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text("–" if cell is None else harmless(str(cell))) for cell in row))
    Console(width=_width()).print(table)


def fits(columns: Iterable[Iterable[str]]) -> bool:
    """Whether a table of these columns needs no wrapping."""
    return sum(max(map(cell_len, column)) + 2 for column in columns) <= _width()


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNBOUNDED

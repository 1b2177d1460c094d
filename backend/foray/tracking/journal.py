"""All that one start of a script has logged, in order, as lines of JSON.

A journal is the same whether or not the server could be reached, so a run is too.
"""

import json
from collections.abc import Sequence
from typing import IO, Literal, NamedTuple

from pydantic import TypeAdapter

from foray.http.schemas import Step
from foray.tracking.schemas import MAX_BATCH, MetricName, Seconds

JOURNAL_NAME = "journal.jsonl"
BATCH = MAX_BATCH // 2
"""The most entries on a line. A batch is the fewest lines that hold as many."""
_MAX_LINE_BYTES = 2_500 * BATCH


class Entry(NamedTuple):
    """An episode, or a value of a metric."""

    kind: Literal["train", "eval", "metric"]
    step: Step
    counted: bool
    """Whether `step` counts from where the script took the run over, wherever that was."""
    value: float
    name: MetricName | None = None
    length: Step | None = None
    elapsed: Seconds = 0.0
    """Since the script started."""


_LINE = TypeAdapter(list[Entry])


def encode(entries: Sequence[Entry]) -> bytes:
    return f"{json.dumps(entries, separators=(',', ':'))}\n".encode()


class Journal:
    """Reads a journal batch by batch. One that is not valid raises a `ValueError`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._batch: list[Entry] = []
        self._next_byte = 0
        self.offset = 0
        """How many entries come before the batch."""

    def batch(self) -> list[Entry]:
        """The next entries, or none at the end. They are the same until they are confirmed."""
        self._batch = self._batch or self._read(self._file)
        return self._batch

    def confirm(self) -> None:
        self.offset, self._batch = self.offset + len(self._batch), []

    def rewind(self) -> bool:
        """Go back to the first entry. False if it is no longer there."""
        self._batch, self._next_byte, self.offset = [], 0, 0
        return True

    def _read(self, file: IO[bytes]) -> list[Entry]:
        file.seek(self._next_byte)
        entries: list[Entry] = []
        size = 0
        while len(entries) < BATCH:
            line = file.readline(_MAX_LINE_BYTES)
            if len(line) == _MAX_LINE_BYTES:
                raise ValueError("a line is too long")
            if not line.endswith(b"\n"):
                # The end, or a line that a kill cut short.
                break
            entries += _LINE.validate_json(line) if line.strip() else ()
            size += len(line)
        self._next_byte += size
        return entries

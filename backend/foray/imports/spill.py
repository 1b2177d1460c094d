"""Keeping the points of a very large archive on disk until they are stored."""

import tempfile
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from foray.records import Episodes, Points, RunRecord

Batch = TypeVar("Batch", Episodes, Points)
_FILE_BYTES = 2**28


class Spill:
    """Temporary files, mapped into memory. Each goes when nothing refers to its arrays."""

    def __init__(self) -> None:
        self._free: NDArray[np.uint8] = np.empty(0, np.uint8)

    def move(self, record: RunRecord) -> None:
        record.episodes = {phase: self._moved(batch) for phase, batch in record.episodes.items()}
        record.metrics = {name: self._moved(batch) for name, batch in record.metrics.items()}

    def _moved(self, batch: Batch) -> Batch:
        return replace(
            batch, **{f.name: self._write(getattr(batch, f.name)) for f in fields(batch)}
        )

    def _write(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.nbytes > len(self._free):
            with tempfile.TemporaryFile() as file:
                size = max(array.nbytes, _FILE_BYTES)
                # A mapped page for which the disk has no room would end the whole server.
                for start in range(0, size, 2**24):
                    file.write(bytes(min(2**24, size - start)))
                self._free = np.asarray(np.memmap(file, np.uint8, "r+", shape=size))
        mapped, self._free = (
            self._free[: array.nbytes].view(array.dtype),
            self._free[array.nbytes :],
        )
        mapped[:] = array
        return mapped

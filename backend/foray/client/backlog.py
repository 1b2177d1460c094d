"""A live script's journal, kept in a temporary file so that any of it can be sent again."""

import io
import logging
import tempfile
from pathlib import Path
from threading import RLock
from typing import IO

from foray.tracking.journal import BATCH, Entry, Journal, encode

logger = logging.getLogger("foray")

DROP_AT = 500_000
"""How many points may wait in memory once the disk has failed."""
_CHUNK_BYTES = 2**20


class Backlog(Journal):
    """Safe for one thread that reads and any that add. Without a disk it is a plain queue."""

    def __init__(self, folder: Path) -> None:
        # Re-entrant, since a signal handler may log while this thread does.
        self._lock = RLock()
        self._fresh: list[Entry] = []
        self._written = 0
        self._is_whole = True
        """False once entries have been read that the file does not hold."""
        self._disk_failed = False
        self.added = self.dropped = 0
        try:
            file: IO[bytes] = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        except OSError as error:
            file = io.BytesIO()
            self._give_up_disk(error)
        super().__init__(file)

    @property
    def waiting(self) -> int:
        return self.added - self.offset

    def add(self, entry: Entry) -> None:
        with self._lock:
            if len(self._fresh) >= DROP_AT:
                self.dropped += 1
                return
            self._fresh.append(entry)
            self.added += 1
            if len(self._fresh) >= BATCH:
                self._flush()

    def rewind(self) -> bool:
        return self._is_whole and super().rewind()

    def copy_to(self, path: Path) -> bool:
        """Bring a copy of the journal up to date. False if the disk has not taken all of it."""
        with self._lock:
            self._flush()
            end = self._written
        with path.open("ab") as copy:
            while copy.tell() < end:
                with self._lock:
                    self._file.seek(copy.tell())
                    chunk = self._file.read(min(_CHUNK_BYTES, end - copy.tell()))
                copy.write(chunk)
        return not self._disk_failed

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _read(self, file: IO[bytes]) -> list[Entry]:
        with self._lock:
            if self._next_byte < self._written:
                with open(file.fileno(), "rb", closefd=False) as buffered:
                    return super()._read(buffered)
            # The reader has caught up, and need not parse what is still in memory.
            entries = self._fresh[:BATCH]
            self._flush()
            if self._disk_failed and entries:
                del self._fresh[: len(entries)]
                self._is_whole = False
            self._next_byte = self._written
            return entries

    def _flush(self) -> None:
        if self._disk_failed or not self._fresh:
            return
        entries, self._fresh = self._fresh, []
        line = encode(entries)
        try:
            self._file.seek(self._written)
            if self._file.write(line) < len(line):
                raise OSError("the disk is full")
        except OSError as error:
            self._fresh[:0] = entries
            self._give_up_disk(error)
        else:
            self._written += len(line)

    def _give_up_disk(self, error: OSError) -> None:
        self._disk_failed = True
        logger.warning("Foray cannot save unsent points, so they wait in memory: %s", error)

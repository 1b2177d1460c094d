"""Points that wait to be delivered: in memory, or in a run folder when that takes too long."""

import csv
import logging
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from threading import RLock

from foray.records import Episode, Metric, RunInfo
from foray.records.folder import FolderRecorder, restore_cell

logger = logging.getLogger("foray")

Point = Episode | Metric
BATCH = 5_000
SAVE_AT = 20_000
"""How many points may wait in memory."""
DROP_AT = 500_000
"""How many may, once the disk has failed too."""
_FILES = ("episodes.csv", "metrics.csv")


def folder_name(info: RunInfo, suffix: str) -> str:
    seed = "" if info.seed is None else f"-seed{info.seed}"
    words = re.sub(r"[^\w-]+", "-", f"{info.algorithm[:24]}-{info.environment[:24]}{seed}")
    return f"{words.lstrip('-')}-{suffix}"


def record(recorder: FolderRecorder, points: Iterable[Point]) -> None:
    for point in points:
        if isinstance(point, Episode):
            recorder.episode(point)
        else:
            recorder.metric(point)
    recorder.flush()


def read_point(row: list[str]) -> Point:
    """A row of a run folder's episodes.csv or metrics.csv."""
    if len(row) == 3:
        return Metric(restore_cell(row[0]), int(row[1]), float(row[2]))
    phase, index, step, return_, length, elapsed = row
    return Episode(
        int(index),
        int(step),
        float(return_),
        int(length) if length else None,
        float(elapsed) if elapsed else None,
        "eval" if phase == "eval" else "train",
    )


class Backlog:
    """A queue of points, safe for threads. A batch stays in it until it is confirmed."""

    def __init__(self, info: RunInfo) -> None:
        self._info = info
        self._home = Path.cwd() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())
        self._lock = RLock()
        # Oldest first: the batch, then the folder's unread rows, then the fresh points.
        self._batch: list[Point] = []
        self._unread = 0
        self._fresh: list[Point] = []
        self._recorder: FolderRecorder | None = None
        self._offsets: dict[str, int] = {}
        self._disk_failed = False
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._batch) + self._unread + len(self._fresh)

    def add(self, point: Point) -> None:
        with self._lock:
            if len(self._fresh) >= SAVE_AT:
                self._save()
            if len(self._fresh) < DROP_AT:
                self._fresh.append(point)
            else:
                self.dropped += 1

    def batch(self) -> list[Point]:
        """The oldest points. They are the same until they are confirmed."""
        with self._lock:
            if not self._batch:
                if self._recorder and self._unread:
                    try:
                        self._batch = self._read(self._recorder.folder)
                    except FileNotFoundError:
                        # Someone removed the folder. Later points must still get through.
                        self.dropped += self._unread
                        self._unread, self._recorder, self._disk_failed = 0, None, False
                else:
                    self._batch, self._fresh = self._fresh[:BATCH], self._fresh[BATCH:]
            return self._batch

    def confirm(self) -> None:
        with self._lock:
            self._batch = []
            if self._recorder and not self._unread:
                shutil.rmtree(self._recorder.folder, ignore_errors=True)
                with suppress(OSError):
                    self._recorder.folder.parent.rmdir()
                self._recorder = None

    def save(self) -> Path | None:
        """Put all that waits into a run folder, and name it. None if the disk refuses."""
        with self._lock:
            self._save()
            return self._recorder.folder if self._recorder and not self._disk_failed else None

    def _save(self) -> None:
        if self._disk_failed:
            return
        try:
            recorder = self._recorder
            if recorder is None:
                folder = self._home / "foray-unsent" / folder_name(self._info, secrets.token_hex(4))
                recorder = self._recorder = FolderRecorder(folder, self._info)
                record(recorder, self._batch)
                self._offsets = {name: (folder / name).stat().st_size for name in _FILES}
            record(recorder, self._fresh)
        except OSError as error:
            self._disk_failed = True
            logger.warning("Foray cannot save unsent points, so they wait in memory: %s", error)
        else:
            self._unread += len(self._fresh)
            self._fresh = []

    def _read(self, folder: Path) -> list[Point]:
        points: list[Point] = []
        offsets = {}
        for name, offset in self._offsets.items():
            with (folder / name).open("rb") as file:
                file.seek(offset)
                lines = list(islice(file, min(BATCH, self._unread - len(points))))
            points += map(read_point, csv.reader(line.decode() for line in lines))
            offsets[name] = offset + sum(map(len, lines))
        self._offsets = offsets
        self._unread -= len(points)
        return points

"""Where a logged run goes: a server, or a run folder."""

import csv
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from foray.client.backlog import folder_name, read_point, record
from foray.client.connection import Connection
from foray.records import Episode, Metric, Phase, RunInfo
from foray.records.folder import FolderRecorder
from foray.tracking.schemas import Opened, Opening, Position


@dataclass
class StoredProgress:
    """What a run held when it was opened."""

    step: int = 0
    phases: dict[Phase, Position] = field(
        default_factory=lambda: {"train": Position(), "eval": Position()}
    )

    @property
    def elapsed(self) -> float:
        return max(position.elapsed for position in self.phases.values())


class Destination(Protocol):
    heartbeat_seconds: float

    def open(self, from_step: int | None) -> StoredProgress:
        """Drop the points past `from_step`. With 0, drop all."""

    def write(self, episodes: Sequence[Episode], metrics: Sequence[Metric]) -> None: ...

    def finish(self) -> None:
        """End the run as its info now says."""

    def close(self) -> None: ...


class Server:
    def __init__(self, connection: Connection, opening: Opening, info: RunInfo) -> None:
        self._connection = connection
        self._opening = opening
        self._info = info
        self._attempt = 0
        self.run_id: int | None = None
        self.cancelled = False
        self.heartbeat_seconds = 15.0

    def open(self, from_step: int | None) -> StoredProgress:
        body = {**self._opening.model_dump(mode="json"), "from_step": from_step}
        opened = Opened.model_validate(self._connection.send("POST", "/runs", body))
        self.run_id, self._attempt = opened.id, opened.attempt
        self.heartbeat_seconds = min(opened.lease_seconds / 4, 15)
        return StoredProgress(opened.step, opened.phases)

    def write(self, episodes: Sequence[Episode], metrics: Sequence[Metric]) -> None:
        body = {
            "episodes": [
                {"index": e.index, "step": e.step, "return": e.return_}
                | {"length": e.length, "elapsed": e.elapsed, "phase": e.phase}
                for e in episodes
            ],
            "metrics": [{"name": m.name, "step": m.step, "value": m.value} for m in metrics],
            "attempt": self._attempt,
            "heartbeat": True,
        }
        answer = self._connection.send("POST", f"/runs/{self.run_id}/log", body)
        self.cancelled = answer["status"] == "cancelled"

    def finish(self) -> None:
        body = self._info.model_dump(include={"status", "error", "step"})
        self._connection.send(
            "POST", f"/runs/{self.run_id}/finish", {**body, "attempt": self._attempt}
        )

    def close(self) -> None:
        self._connection.close()


class Folder:
    """A folder under `home` that the same experiment and key find again."""

    heartbeat_seconds = 60.0

    def __init__(self, home: Path, opening: Opening, info: RunInfo) -> None:
        digest = hashlib.blake2b(f"{opening.experiment}\n{info.key}".encode(), digest_size=5)
        self.path = home.expanduser().resolve() / folder_name(info, digest.hexdigest())
        self._info = info

    def open(self, from_step: int | None) -> StoredProgress:
        stored = StoredProgress()
        last_kept = float("inf") if from_step is None else from_step or -1
        for path in (self.path / "episodes.csv", self.path / "metrics.csv"):
            if path.exists():
                _cut(path, last_kept, stored)
        FolderRecorder(self.path, self._info)
        return stored

    def write(self, episodes: Sequence[Episode], metrics: Sequence[Metric]) -> None:
        # A write that fails is tried again, after the half of it that landed is cut away.
        sizes = {path: path.stat().st_size for path in self.path.glob("*.csv")}
        try:
            record(FolderRecorder(self.path, self._info), [*episodes, *metrics])
        except OSError:
            for path, size in sizes.items():
                os.truncate(path, size)
            raise

    def finish(self) -> None:
        FolderRecorder(self.path, self._info)

    def close(self) -> None:
        """No file is left open."""


def _cut(path: Path, last_kept: float, stored: StoredProgress) -> None:
    """Remove the rows past a step, and one that a kill cut short. Tally the others."""
    draft = path.with_suffix(".part")
    with path.open("rb") as old, draft.open("wb") as new:
        new.write(old.readline())
        for line in old:
            if not line.endswith(b"\n"):
                break
            point = read_point(next(csv.reader([line.decode()])))
            if point.step <= last_kept:
                new.write(line)
                stored.step = max(stored.step, point.step)
                if isinstance(point, Episode):
                    last = stored.phases[point.phase]
                    last.next_index, last.step = point.index + 1, point.step
                    last.elapsed = point.elapsed or 0.0
    draft.replace(path)

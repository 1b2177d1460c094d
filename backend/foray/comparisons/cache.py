"""What was worked out already. Keys hold runs' revisions, so nothing stale is ever found."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

from foray.runs.tables import Run

T = TypeVar("T")


class Cache(Generic[T]):
    """It forgets what was used longest ago, to stay within a number of bytes."""

    def __init__(self, megabytes: int) -> None:
        self._lock = threading.Lock()
        self._kept: LRUCache[Hashable, tuple[T, int]] = LRUCache(
            megabytes * 2**20, getsizeof=lambda kept: kept[1]
        )

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            kept = self._kept.get(key)
        return kept[0] if kept else None

    def put(self, key: Hashable, value: T, size: int) -> None:
        if size <= self._kept.maxsize:
            with self._lock:
                self._kept[key] = value, size


def version(run: Run) -> Hashable:
    """The time tells apart runs of different databases."""
    return run.id, run.created_at, run.revision

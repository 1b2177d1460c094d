"""Checkpoints in the artifact store: JSON and safetensors, never pickle.

Under ``runs/ID/checkpoints/ATTEMPT/`` each has a manifest ``N.json``, its arrays in
``N.safetensors``, and such chunks of replay as the one before it lacked. Files never change. A
checkpoint counts only once the database names its manifest.
"""

import json
import logging
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
import safetensors.numpy
import zstandard

from foray.errors import ForayError
from foray.infra.artifacts import ArtifactStore, run_folder
from foray.records import Arrays
from foray_worker.agents.base import Snapshot

logger = logging.getLogger(__name__)

FORMAT = 1

# A GPU fills gigabytes of replay between two checkpoints, and waits while they are written.
_WRITERS = 4


class UnreadableCheckpoint(ForayError):
    """A checkpoint is missing, damaged, or from a later version."""


def encode_arrays(arrays: Arrays) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({key: np.asarray(a, order="C") for key, a in arrays.items()})


def load(store: ArtifactStore, path: str, progress: Callable[[], None] = lambda: None) -> Snapshot:
    """The checkpoint whose manifest is at `path`. Chunks are read only when they are called."""
    return _snapshot(store, _read_manifest(store, path), progress)


def _read(store: ArtifactStore, path: str) -> bytes:
    try:
        return store.read(path)
    except FileNotFoundError:
        raise UnreadableCheckpoint(
            f"The checkpoint file {path} is missing. All workers must share FORAY_ARTIFACT_URL."
        ) from None


def _damaged(path: str) -> UnreadableCheckpoint:
    return UnreadableCheckpoint(f"The checkpoint file {path} is damaged.")


def _read_manifest(store: ArtifactStore, path: str) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(_read(store, path))
    except ValueError:
        raise _damaged(path) from None
    if manifest["format"] > FORMAT:
        raise UnreadableCheckpoint(
            f"The checkpoint has format {manifest['format']}, from a newer Foray than this "
            f"worker's, which reads up to {FORMAT}. Upgrade the worker."
        )
    return manifest


def _snapshot(
    store: ArtifactStore, manifest: Mapping[str, Any], progress: Callable[[], None]
) -> Snapshot:
    def read_chunk(path: str) -> Arrays:
        progress()
        try:
            return safetensors.numpy.load(zstandard.decompress(_read(store, path)))
        except zstandard.ZstdError:
            raise _damaged(path) from None

    content = _read(store, manifest["arrays"])
    if zlib.crc32(content) != manifest["arrays_crc32"]:
        raise _damaged(manifest["arrays"])
    chunks = {name: partial(read_chunk, path) for name, path in manifest["chunks"].items()}
    return Snapshot(manifest["state"], safetensors.numpy.load(content), chunks)


class Checkpoints:
    """The checkpoints of one attempt at a run. `progress` is called for each chunk moved."""

    def __init__(
        self,
        store: ArtifactStore,
        run_id: int,
        attempt: int,
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._store = store
        self._root = f"{run_folder(run_id)}/checkpoints"
        self._attempt = attempt
        self._progress = progress
        self._serial = 0
        self._chunks: dict[str, str] = {}
        self._files: set[str] = set()

    def resume(self, path: str) -> Snapshot:
        """Load the run's checkpoint, and build later ones on its chunks."""
        manifest = _read_manifest(self._store, path)
        self._adopt(path, manifest)
        return _snapshot(self._store, manifest, self._progress)

    def save(self, snapshot: Snapshot, commit: Callable[[str], None]) -> None:
        """Write the files, have `commit` name the manifest, and only then delete older files."""
        self._serial += 1
        stem = f"{self._root}/{self._attempt}/{self._serial}"
        content = encode_arrays(snapshot.arrays)
        try:
            manifest = {
                "format": FORMAT,
                "state": snapshot.state,
                "arrays": f"{stem}.safetensors",
                "arrays_crc32": zlib.crc32(content),
                "chunks": self._write_chunks(snapshot),
            }
            self._store.write(f"{stem}.safetensors", content, durable=True)
            self._store.write(f"{stem}.json", json.dumps(manifest).encode(), durable=True)
        except OSError:
            self._prune()
            raise
        commit(f"{stem}.json")
        self._adopt(f"{stem}.json", manifest)
        self._prune()

    def _adopt(self, path: str, manifest: Mapping[str, Any]) -> None:
        self._chunks = manifest["chunks"]
        self._files = {path, manifest["arrays"], *self._chunks.values()}

    def _write_chunks(self, snapshot: Snapshot) -> dict[str, str]:
        paths = {name: self._chunks.get(name, "") for name in snapshot.chunks}
        writing: deque[Future[None]] = deque()
        with ThreadPoolExecutor(_WRITERS) as writers:
            for name in [name for name, path in paths.items() if not path]:
                paths[name] = f"{self._root}/{self._attempt}/{quote(name, '')}.safetensors.zst"
                writing.append(writers.submit(self._write, paths[name], snapshot.chunks[name]()))
                if len(writing) >= _WRITERS:
                    writing.popleft().result()
                    self._progress()
            for write in writing:
                write.result()
        return paths

    def _write(self, path: str, arrays: Arrays) -> None:
        compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._store.write(path, compressor.compress(encode_arrays(arrays)), durable=True)

    def _prune(self) -> None:
        """Files of later attempts stay: this one may have lost its lease without knowing."""
        try:
            for path in set(self._store.find(self._root)) - self._files:
                attempt = path.removeprefix(f"{self._root}/").partition("/")[0]
                if attempt.isdecimal() and int(attempt) <= self._attempt:
                    self._store.delete(path)
                    self._progress()
        except OSError as error:
            logger.warning("Older checkpoints could not be deleted: %s", error)

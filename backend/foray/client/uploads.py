"""Choosing, naming and reading the files of an import."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from foray.client.connection import plain
from foray.client.queries import query_of
from foray.errors import InvalidInput, TooLarge
from foray.imports.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from foray.imports.schemas import HYDRA_CONFIG, JSON_FIELDS, Overrides

_PARENTS = 3
"""How many folders above a path go into its name: they often say the agent, game and seed."""
_UNREAD = ("*.pt", "*.pth", "*.pkl", "*.ckpt", "*.mp4", "*.gif", "best_model.zip", "rl_model_*.zip")


class Upload(io.RawIOBase):
    """A file that is open only while it is read, so that thousands can wait their turn.

    It ends at the size it had when chosen, though it be a log that is still growing.
    """

    def __init__(self, path: Path, on_read: Callable[[int], None]) -> None:
        self._path = path
        self._on_read = on_read
        self._position = 0
        self.size = path.stat().st_size
        self.is_archive = _is_archive(path)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self.size - self._position
        with self._path.open("rb") as file:
            file.seek(self._position)
            chunk = file.read(left if size < 0 else min(size, left))
        self._position += len(chunk)
        self._on_read(len(chunk))
        return chunk


def gather(
    paths: Sequence[Path], progress: Callable[[int, int], None] | None
) -> list[tuple[str, Upload]]:
    """Each file under `paths`, with the name that it travels by."""
    if not paths:
        raise InvalidInput("give a file or folder to import")
    # Not resolve(): a link's own name is the one that the user chose.
    tops = [Path(os.path.normpath(path.expanduser().absolute())) for path in paths]
    root = os.path.commonpath([(top, *top.parents)[: _PARENTS + 2][-1] for top in tops])
    sent = total = limited = 0

    def on_read(count: int) -> None:
        nonlocal sent
        sent += count
        if progress:
            progress(sent, total)

    uploads: dict[str, Upload] = {}
    for path in (found for top in tops for found in _files(top)):
        name = path.relative_to(root).as_posix().encode(errors="replace").decode()
        if name not in uploads:
            uploads[name] = Upload(path, on_read)
            total += uploads[name].size
            limited += 0 if uploads[name].is_archive else uploads[name].size
        if len(uploads) > MAX_UPLOAD_FILES or limited > MAX_UPLOAD_BYTES:
            raise TooLarge(
                f"an import takes at most {MAX_UPLOAD_FILES:,} files and "
                f"{MAX_UPLOAD_BYTES // 2**20:,} MiB. Zip the files, or import them in parts"
            )
    if not uploads:
        raise InvalidInput(f"there is no file of results in {', '.join(map(str, paths))}")
    return list(uploads.items())


def route_for(uploads: Sequence[tuple[str, Upload]]) -> str:
    """Only the route for archives takes a body of any size."""
    return "/imports/archives" if any(upload.is_archive for _, upload in uploads) else "/imports"


def form_of(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of the form. Those that nest travel as JSON."""
    nested = {n: json.dumps(plain(overrides[n])) for n in JSON_FIELDS if overrides.get(n)}
    flat = {name: value for name, value in overrides.items() if name not in JSON_FIELDS}
    return query_of(Overrides, flat) | nested


def _is_archive(path: Path) -> bool:
    """Whether it is an exported experiment, which may have any size."""
    if path.suffix.lower() != ".zip":
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "experiment.json" in archive.namelist()
    return False


def _files(top: Path) -> Iterator[Path]:
    if not top.exists():
        raise InvalidInput(f"there is no file or folder {top}")
    if top.is_file():
        yield top
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            wanted = path.match("artifacts/*/*") or not any(map(path.match, _UNREAD))
            if wanted and path.is_file():
                yield path
        if (config := Path(folder, HYDRA_CONFIG)).is_file():
            yield config

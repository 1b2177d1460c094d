"""Telling, while the runs are still there, that an exported archive is too large to import."""

import logging
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from foray.imports import limits

logger = logging.getLogger("foray")

_CHUNK_BYTES = 2**20


def warn_if_too_large(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        rows = [_rows(archive, member) for member in members if member.filename.endswith(".csv")]
    sizes = [member.file_size for member in members]
    runs = sum(member.filename.endswith("/run.json") for member in members)
    of_a_file = _exceeded(
        ("bytes in one file", max(sizes), limits.MAX_FILE_BYTES),
        ("rows in one file", max(rows, default=0), limits.MAX_ROWS),
    )
    of_all = _exceeded(
        ("bytes", path.stat().st_size, limits.MAX_UPLOAD_BYTES),
        ("bytes once unpacked", sum(sizes), limits.MAX_UNPACKED_BYTES),
        ("files", len(members), limits.MAX_FILES),
        ("runs", runs, limits.MAX_RUNS),
        ("episodes and metric values", sum(rows), limits.MAX_POINTS),
    )
    for excess in of_a_file:
        logger.warning("%s is whole, but one of its runs cannot be imported: %s", path, excess)
    for excess in of_all:
        logger.warning(
            "%s is whole, but cannot be imported at once: %s. Unzip it, and import the folders "
            "in runs/ some at a time",
            path,
            excess,
        )


def _rows(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    with archive.open(member) as file:
        return sum(chunk.count(b"\n") for chunk in iter(partial(file.read, _CHUNK_BYTES), b"")) - 1


def _exceeded(*measures: tuple[str, int, int]) -> Iterator[str]:
    for what, count, most in measures:
        if count > most:
            yield f"it holds {count:,} {what}, and an import takes {most:,}"

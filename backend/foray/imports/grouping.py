"""Helping a reader to find its files among those of an import."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from foray.imports.schemas import HYDRA_CONFIG
from foray.imports.uploads import ZIP_ERRORS, File

LOGGERS_NAMES = (
    "progress.csv",
    "progress.txt",
    "progress.json",
    "result.json",
    "history.csv",
    "history.jsonl",
    "wandb-history.jsonl",
    "metrics.jsonl",
    "scores.jsonl",
)
"""A logger gives its run a folder, and may write the same log there under several of these."""
ZOO_SETTINGS = ("args.yml", "config.yml")


def by_folder(files: list[File]) -> list[list[File]]:
    """Files of one name from a folder dropped twice, or from no folder, never share a group."""
    found: dict[PurePosixPath, list[dict[str, File]]] = defaultdict(list)
    parents = {file.path.parent for file in files if file.name not in ZOO_SETTINGS}
    for file in files:
        folder = file.path.parent
        # RL Zoo and Hydra keep the settings in a folder of their own, inside the run's.
        inside = file.name in ZOO_SETTINGS and folder not in parents
        if inside or file.path.match(HYDRA_CONFIG):
            folder = folder.parent
        group = next((group for group in found[folder] if file.name not in group), None)
        if group is None:
            found[folder].append(group := {})
        group[file.name] = file
    return [list(group.values()) for groups in found.values() for group in groups]


def named(files: Iterable[File], *names: str) -> list[File]:
    return [file for file in files if file.name in names]


def head(file: File, size: int = 4_096) -> str:
    """The start of a file as text, to tell its format by. Reading it whole reports any fault."""
    try:
        with file.open() as stream:
            start = stream.read(size)
    except ZIP_ERRORS as error:
        raise file.error(f"cannot be unpacked: {error}") from None
    return start.decode(json.detect_encoding(start), errors="replace")

"""The folders in ./foray-unsent, which hold what scripts could not deliver."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from foray.client.backlog import Backlog
from foray.tracking.journal import JOURNAL_NAME
from foray.tracking.schemas import Opening
from foray.tracking.unsent import Script, Unsent


def working_folder() -> Path:
    """The current folder, unless it is read-only."""
    return Path.cwd() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())


def folder_name(opening: Opening, suffix: str) -> str:
    seed = "" if opening.seed is None else f"-seed{opening.seed}"
    words = re.sub(r"[^\w-]+", "-", f"{opening.algorithm[:24]}-{opening.environment[:24]}{seed}")
    return f"{words.lstrip('-')}-{suffix}"


def unsent_folder(home: Path, opening: Opening) -> Path:
    return home / "foray-unsent" / folder_name(opening, f"{opening.writer!s:.8}")


def save(folder: Path, script: Script, backlog: Backlog) -> bool:
    """Make the folder, or bring it up to date. False if the disk refuses."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if backlog.copy_to(folder / JOURNAL_NAME):
            # Renamed into place, so that a kill never leaves half a description.
            draft = folder / "run.json.part"
            draft.write_text(script.model_dump_json(indent=2), encoding="utf-8")
            draft.replace(folder / "run.json")
            return True
    except OSError:
        pass
    return False


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()


def left_before(own: Path, script: Script) -> list[Unsent]:
    """The folders beside `own` that earlier starts of the same run left, oldest first."""
    found = []
    for folder in own.parent.glob(folder_name(script.opening, "*")):
        with suppress(OSError, ValueError):
            other = Script.model_validate_json((folder / "run.json").read_bytes())
            ours, theirs = script.opening, other.opening
            same = (theirs.experiment, theirs.key) == (ours.experiment, ours.key)
            if same and other.started_at < script.started_at:
                found.append(Unsent(str(folder), other, partial(_open_journal, folder)))
    return sorted(found, key=lambda unsent: unsent.script.started_at)


def _open_journal(folder: Path) -> IO[bytes]:
    return (folder / JOURNAL_NAME).open("rb")

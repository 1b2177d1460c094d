"""Keeping a store's files from the machine's other users."""

import logging
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foray.errors import Unavailable

logger = logging.getLogger(__name__)

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path, *, keep: int = 0) -> None:
    """Take away all access but the owner's, and the permission bits in `keep`."""
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if unwanted := mode & _OTHERS & ~keep:
            try:
                path.chmod(mode & ~unwanted)
            except OSError as error:
                logger.warning("Other users can open %s: %s", path, error.strerror)


def make_folder(path: Path) -> None:
    """A new folder is private. One that exists is left as it is."""
    with _explained("folder"):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)


def make_sqlite_file(path: Path) -> None:
    """Make the file private, new or not. SQLite gives its journals the file's permissions."""
    make_folder(path.parent)
    # Closing a file drops this process's SQLite locks on it, so one that exists is not opened.
    with _explained("file"), suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm", "-journal"):
        make_private(Path(f"{path}{suffix}"))


@contextmanager
def _explained(kind: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"cannot make the {kind} {error.filename}: {error.strerror}") from None

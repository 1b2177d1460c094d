"""The servers that this user is running on this machine, so that a client can find their tokens.

A server keeps a small file in the user's state folder, and holds a lock on it while it holds its
port. The system drops the lock however the server ends, so a file with no lock says nothing about
who has the port now.
"""

import json
import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import httpx

from foray.errors import Unavailable
from foray.infra.privacy import make_folder

logger = logging.getLogger(__name__)

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class LocalServer(NamedTuple):
    address: str
    """An IP address on which it listens."""
    data_dir: Path
    url: str
    """What people open."""


@contextmanager
def register(address: str, port: int, data_dir: Path, url: str) -> Iterator[None]:
    """Enter once the server has its port, and leave before it gives the port up."""
    address = _LOOPBACK_OF.get(address, address)
    record = _record(address, port)
    with ExitStack() as stack:
        try:
            make_folder(record.parent)
            file = stack.enter_context(
                tempfile.NamedTemporaryFile("w", dir=record.parent, delete=False)
            )
            json.dump({"address": address, "data_dir": str(data_dir), "url": url}, file)
            file.flush()
            _lock(file.file, exclusive=True)
            Path(file.name).replace(record)
            stack.callback(record.unlink, missing_ok=True)
        except (OSError, Unavailable) as error:
            logger.warning("Your commands and scripts will need FORAY_TOKEN: %s", error)
        yield


def find_local_server(url: str) -> LocalServer | None:
    """The server of this user's that is listening at `url` now."""
    parsed = httpx.URL(url)
    if parsed.scheme != "http":
        return None
    addresses = {"localhost": ["127.0.0.1", "::1"]}.get(parsed.host, [parsed.host])
    records = (_record(_LOOPBACK_OF.get(it, it), parsed.port or 80) for it in addresses)
    return next(filter(None, map(_read, records)), None)


def running_servers() -> list[LocalServer]:
    return [server for record in sorted(_folder().glob("*.json")) if (server := _read(record))]


def _folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    # A cluster's machines share the home folder. A Mac changes its name with its network.
    machine = "mac" if sys.platform == "darwin" else socket.gethostname()
    return Path(state, "foray", "servers", machine)


def _record(address: str, port: int) -> Path:
    return _folder() / f"{address}-{port}.json"


def _read(record: Path) -> LocalServer | None:
    try:
        with record.open() as file:
            try:
                _lock(file, exclusive=False)
            except BlockingIOError:
                found = json.load(file)
                return LocalServer(found["address"], Path(found["data_dir"]), found["url"])
    except OSError:
        pass
    return None


def _lock(file: IO[str], *, exclusive: bool) -> None:
    # Windows lacks the module. It runs clients but no server, and so has no file to lock.
    import fcntl

    fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)

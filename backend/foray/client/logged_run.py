"""A run that the caller's own script trains."""

import atexit
import logging
import os
import shlex
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from threading import RLock
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, Self, SupportsFloat, get_args, overload

from pydantic import TypeAdapter, ValidationError

from foray.client.backlog import Backlog
from foray.client.connection import Connection
from foray.client.destinations import Folder, Server, StoredProgress
from foray.client.sender import Sender
from foray.errors import ForayError, InvalidInput, unknown
from foray.http.schemas import MAX_NAME_LENGTH, MAX_NOTES_LENGTH, MAX_STEP
from foray.records import Episode, Metric, Phase, RunInfo
from foray.tracking.schemas import MAX_RETURN, Ending, MetricName, Opening

if TYPE_CHECKING:
    from gymnasium import Env
    from gymnasium.vector import VectorEnv

logger = logging.getLogger("foray")

_UNFINISHED = "The script ended without finishing the run."
_ONE_PROCESS = (
    "a run logs only from the process that started it. "
    "Wrap the vector environment, not the environments inside it"
)
_NAME: TypeAdapter[str] = TypeAdapter(MetricName)


class _Info(RunInfo):
    experiment: str
    """Where an import puts the run's folder, unless it is told otherwise."""


class LoggedRun:
    """Made by `Client.start_run`. Logging never raises, and never waits for the server."""

    def __init__(self, opening: Opening, target: Connection | Path, wait_at_exit: float) -> None:
        self._wait_at_exit = wait_at_exit
        # A folder that a killed script leaves behind says so.
        unfinished = {"status": "failed", "error": _UNFINISHED, "started_at": datetime.now(UTC)}
        self._info = _Info(**dict(opening.describe()) | unfinished, experiment=opening.experiment)
        self._destination = (
            Folder(target, opening, self._info)
            if isinstance(target, Path)
            else Server(target, opening, self._info)
        )
        stored = self._open(opening.from_step)
        known = stored.step if stored else 0
        self._info.step = self._step = known if opening.from_step is None else opening.from_step
        self._knows_start = stored is not None or opening.from_step is not None
        self._clock_start = time.perf_counter() - (stored.elapsed if stored else 0.0)
        self._elapsed = 0.0
        self._latest: dict[Phase, tuple[int, int]] = {}
        """The index and step of each phase's last episode since the script started."""
        self._warned: set[str] = set()
        self._pid = os.getpid()
        # Re-entrant, since a signal handler may finish the run while this thread is logging.
        self._lock = RLock()
        self._backlog = Backlog(self._info)
        self._sender = Sender(self._destination, self._backlog, opening.from_step, stored)
        atexit.register(self._at_exit)

    @property
    def id(self) -> int | None:
        """None when offline, and until the server is first reached."""
        return self._destination.run_id if isinstance(self._destination, Server) else None

    @property
    def folder(self) -> Path | None:
        """The run folder, when offline."""
        return self._destination.path if isinstance(self._destination, Folder) else None

    @property
    def step(self) -> int:
        """The training steps taken so far, those before a restart included."""
        return self._step

    @property
    def cancelled(self) -> bool:
        """Whether someone cancelled the run on the server. It is up to the script to stop."""
        return isinstance(self._destination, Server) and self._destination.cancelled

    def log_episode(
        self,
        return_: SupportsFloat,
        *,
        step: SupportsFloat | None = None,
        length: SupportsFloat | None = None,
        phase: Phase = "train",
    ) -> None:
        """Log an episode that ended at `step`. With no `step`, training lengths are added up."""
        if not self._accepts():
            return
        try:
            value = _number(return_)
            if not abs(value) <= MAX_RETURN:
                raise ValueError("a return must be finite")
            if phase not in ("train", "eval"):
                raise ValueError(unknown("phase", str(phase), get_args(Phase)))
            end, taken = (None if given is None else _whole(given) for given in (step, length))
        except Exception as error:
            self._warn(f"an episode was left out: {error}")
            with suppress(Exception):
                if step is None and length is not None and phase == "train":
                    self._advance(_whole(length))
            return
        with self._lock:
            if phase == "train" and end is None:
                if taken is None:
                    self._warn("an episode with neither step nor length counts as one step")
                self._advance(taken or 1)
            self._add_episode(value, end, taken, phase)

    def log_metrics(
        self, values: Mapping[str, SupportsFloat], *, step: SupportsFloat | None = None
    ) -> None:
        """Log values by name, at `step` or else at the run's. NaN and infinities are kept."""
        if not self._accepts():
            return
        try:
            at, items = self._step if step is None else _whole(step), list(values.items())
        except Exception as error:
            self._warn(f"metrics were left out: {error}")
            return
        for name, value in items:
            try:
                self._backlog.add(Metric(_metric_name(name), at, _number(value)))
            except Exception as error:
                self._warn(f"a value of {name!r:.60} was left out: {error}")

    @overload
    def wrap(self, env: "Env[Any, Any]", *, phase: Phase = "train") -> "Env[Any, Any]": ...

    @overload
    def wrap(
        self, env: "VectorEnv[Any, Any, Any]", *, phase: Phase = "train"
    ) -> "VectorEnv[Any, Any, Any]": ...

    def wrap(self, env: Any, *, phase: Phase = "train") -> Any:
        """Wrap a Gymnasium environment, or a vector of them, so that its episodes are logged."""
        from foray.client.wrappers import Tally, log_episodes

        if phase not in get_args(Phase):
            raise InvalidInput(unknown("phase", phase, get_args(Phase)), field="phase")

        def ended(return_: float, length: int) -> None:
            if not abs(return_) <= MAX_RETURN:
                self._warn("an episode was left out: a return must be finite")
            elif self._accepts():
                self._add_episode(return_, None, length, phase)

        return log_episodes(env, Tally(self._advance if phase == "train" else None, ended))

    def finish(self, status: Ending = "succeeded", error: str | None = None) -> None:
        """Deliver what is left and end the run. Leaving a `with` block does this."""
        if status not in get_args(Ending):
            raise InvalidInput(unknown("status", status, get_args(Ending)), field="status")
        if os.getpid() != self._pid:
            return
        with self._lock:
            if self._info.finished_at:
                return
            self._info.status, self._info.error = status, _storable(error) if error else None
            self._info.step, self._info.finished_at = self._step, datetime.now(UTC)
        atexit.unregister(self._at_exit)
        delivered = False
        try:
            delivered = self._sender.finish(self._wait_at_exit)
        finally:
            self._report(delivered)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if isinstance(error, SystemExit) and error.code in (0, None):
            early = self._step < (self._info.budget.steps or 0)
            self.finish("cancelled" if early else "succeeded")
        elif isinstance(error, KeyboardInterrupt) or (error is None and self.cancelled):
            self.finish("cancelled")
        elif error is not None:
            self.finish("failed", "".join(traceback.format_exception(error)))
        else:
            self.finish()

    def __reduce__(self) -> NoReturn:
        raise TypeError(_ONE_PROCESS)

    def _open(self, from_step: int | None) -> StoredProgress | None:
        """A mistake in the call raises, before any training is spent. An outage does not."""
        try:
            return self._destination.open(from_step)
        except OSError as error:
            raise ForayError(f"cannot write {self.folder}: {error}", field="offline") from error
        except ForayError as error:
            if error.status < ForayError.status:
                self._destination.close()
                raise
            logger.warning("Foray will keep this run's points and try again: %s", error)
            return None

    def _accepts(self) -> bool:
        if os.getpid() != self._pid:
            self._warn(_ONE_PROCESS)
        elif self._info.finished_at:
            self._warn("the run has finished, so later points are left out")
        else:
            return True
        return False

    def _advance(self, steps: int) -> None:
        self._step += steps
        if not self._knows_start:
            self._sender.counts_from_zero = True

    def _add_episode(
        self, return_: float, step: int | None, length: int | None, phase: Phase
    ) -> None:
        with self._lock:
            index, before = self._latest.get(phase, (-1, 0))
            step = self._step if step is None else step
            if step < before:
                self._warn("steps went back, so those episodes are logged at the latest step")
                step = before
            if phase == "train":
                self._step = step
            self._latest[phase], self._info.step = (index + 1, step), self._step
            clock = time.perf_counter() - self._clock_start
            self._elapsed = round(max(clock, self._elapsed + 1e-6), 6)
            self._backlog.add(Episode(index + 1, step, return_, length, self._elapsed, phase))

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < 20:
            self._warned.add(message)
            logger.warning("Foray: %s", message)

    def _at_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        self.finish("failed", "".join(traceback.format_exception(error)) if error else _UNFINISHED)

    def _report(self, delivered: bool) -> None:
        lost = self._backlog.dropped
        if not delivered:
            if folder := self._backlog.save():
                command = ["foray", "import", str(folder)]
                logger.warning(
                    "Foray saved what it could not deliver. To add it: %s", shlex.join(command)
                )
            else:
                lost += len(self._backlog)
        if lost:
            logger.error("Foray could neither deliver nor save %d points", lost)


def _number(value: Any) -> float:
    # item() also takes a tensor that needs gradients, and an array of one element.
    return float(value.item() if hasattr(value, "item") else value)


def _whole(value: Any) -> int:
    number = _number(value)
    if not (0 <= number <= MAX_STEP and number.is_integer()):
        raise ValueError("a step or length must be a whole number, 0 or more")
    return int(number)


@lru_cache(maxsize=4_096)
def _metric_name(name: str) -> str:
    try:
        return _NAME.validate_python(name)
    except ValidationError:
        raise ValueError(f"a name is one line of 1 to {MAX_NAME_LENGTH} characters") from None


def _storable(error: object) -> str:
    """A traceback's end says the most."""
    return str(error).replace("\0", "").encode(errors="replace").decode()[-MAX_NOTES_LENGTH:]

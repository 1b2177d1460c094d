"""From a script's journal to a run's points. Live scripts and imports both go through here."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Protocol

from foray.records import Episode, Metric
from foray.records.divergence import MAX_RETURN
from foray.tracking.journal import Entry, Journal
from foray.tracking.schemas import Finish, Start


class Destination(Protocol):
    """A run, as one writer sees it."""

    def open(self, from_step: int | None) -> tuple[Start, int]:
        """Where the writer's points begin, and how many of them have arrived. Safe to repeat.

        The points past `from_step` are dropped. With 0, all are.
        """

    def write(
        self, episodes: Sequence[Episode], metrics: Sequence[Metric], offset: int | None
    ) -> int:
        """Add the points that follow the first `offset`. Gives how many have arrived by now."""

    def finish(self, ending: Finish) -> None: ...


def log_body(episodes: Sequence[Episode], metrics: Sequence[Metric]) -> dict[str, Any]:
    """Points as a `Log` holds them."""
    return {
        "episodes": [
            {"index": e.index, "step": e.step, "return": e.return_}
            | {"length": e.length, "elapsed": e.elapsed, "phase": e.phase}
            for e in episodes
        ],
        "metrics": [{"name": m.name, "step": m.step, "value": m.value} for m in metrics],
    }


class Placement:
    """Gives entries their steps, indexes and clock readings in a run that goes on from `start`."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self._next_index = {phase: last.next_index for phase, last in start.phases.items()}
        self._train_step = start.train.step
        self._has_trained = False

    def checkpoint(self, entries: Sequence[Entry]) -> int | None:
        """The step that the script went back to, if its first training episode lies in the past."""
        first = next((entry for entry in entries if entry.kind == "train"), None)
        if first is None or first.counted or self._has_trained or not self.start.train.next_index:
            return None
        step = max(first.step - 1, 0)
        return step if step < self.start.train.step else None

    def place(self, entries: Sequence[Entry]) -> tuple[list[Episode], list[Metric]]:
        episodes, metrics = [], []
        shift, clock = self.start.step, self.start.elapsed
        for kind, step, counted, value, name, length, elapsed in entries:
            step += shift if counted else 0
            if kind == "metric":
                metrics.append(Metric(name or "", step, value))
                continue
            if kind == "train":
                step = self._train_step = max(step, self._train_step)
                self._has_trained = True
            index = self._next_index[kind]
            episodes.append(Episode(index, step, value, length, round(clock + elapsed, 6), kind))
            # A return that is not finite is stored as no episode.
            self._next_index[kind] += abs(value) <= MAX_RETURN
        return episodes, metrics


class Delivery:
    """A call that raises can be made again, and then goes on where it was."""

    def __init__(self, destination: Destination, journal: Journal, from_step: int | None) -> None:
        self._destination = destination
        self._journal = journal
        self._from_step = from_step
        self._placement = Placement(Start())
        self._received = 0
        self._counts = True
        self._is_open = False
        self.start: Start | None = None
        """None until the destination has first been reached."""

    def open(self) -> None:
        if not self._is_open:
            self.start, self._received = self._destination.open(self._from_step)
            self._journal.rewind()
            self._placement, self._is_open = Placement(self.start), True

    def send(self) -> bool:
        """Deliver the next batch. False if there was none."""
        self.open()
        batch = self._journal.batch()
        if (step := self._placement.checkpoint(batch)) is not None:
            self._from_step, self._is_open = step, False
            self._counts = self._journal.rewind()
        elif batch:
            placement = deepcopy(self._placement)
            episodes, metrics = placement.place(batch)
            end = self._journal.offset + len(batch)
            if end <= self._received or self._write(episodes, metrics, end):
                self._journal.confirm()
                self._placement = placement
        return bool(batch)

    def check(self) -> bool:
        """Say that the script is alive. False if points that had arrived must be sent again."""
        return self._write([], [], self._journal.offset)

    def finish(self, ending: Finish, counted: bool) -> None:
        """`counted` is as for an entry, and concerns the ending's step."""
        step = ending.step + (self._placement.start.step if counted else 0)
        self._destination.finish(ending.model_copy(update={"step": step}))

    def _write(self, episodes: Sequence[Episode], metrics: Sequence[Metric], end: int) -> bool:
        offset = self._journal.offset if self._counts else None
        self._received = self._destination.write(episodes, metrics, offset)
        if self._received >= end or not self._counts:
            return True
        # A backup was restored. The journal fills the hole, and else the server marks it.
        self._counts = self._journal.rewind()
        self._is_open = not self._counts
        return False

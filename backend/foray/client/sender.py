"""The thread that carries a run's points from its backlog to its destination."""

import logging
import time
from dataclasses import replace
from threading import Event, Thread

from foray.client.backlog import Backlog, Point
from foray.client.destinations import Destination, StoredProgress
from foray.errors import Conflict, InvalidInput, NotFound, TooLarge
from foray.records import Episode, Metric, Phase

logger = logging.getLogger("foray")

_PAUSE_SECONDS = 1.0
_REFUSALS = (Conflict, InvalidInput, NotFound, TooLarge)


class Sender:
    """It numbers episodes as it sends them, since only the destination knows where to start."""

    def __init__(
        self,
        destination: Destination,
        backlog: Backlog,
        from_step: int | None,
        stored: StoredProgress | None,
    ) -> None:
        """`stored` is None if the destination could not be opened yet."""
        self._destination = destination
        self._backlog = backlog
        self._from_step = from_step
        self._stored = stored
        self.counts_from_zero = False
        """Whether the script counts steps by itself, not knowing how many the run has."""
        self._step_shift, self._clock_shift = 0, 0.0
        self._begun: set[Phase] = set()
        self._last_contact = time.monotonic()
        self._failing = stored is None
        self._refused = False
        self._ending, self._abandoned = Event(), Event()
        self._delivered = False
        self._thread = Thread(target=self._work, name="foray", daemon=True)
        self._thread.start()

    def finish(self, patience: float) -> bool:
        """Deliver the rest and end the run. False after `patience` seconds with no progress."""
        start = time.monotonic()
        self._ending.set()
        try:
            while self._thread.is_alive():
                if time.monotonic() > max(start, self._last_contact) + patience:
                    break
                self._thread.join(0.05)
        finally:
            self._abandoned.set()
        return self._delivered

    def _work(self) -> None:
        while not (self._delivered or self._abandoned.is_set()):
            pause = min(_PAUSE_SECONDS, self._destination.heartbeat_seconds)
            ending = self._ending.wait(pause)
            if not self._refused:
                self._try(ending)
            if self._refused and ending:
                break
            if self._failing and self._backlog:
                self._backlog.save()
            if self._failing and ending:
                self._abandoned.wait(pause / 4)
        self._destination.close()

    def _try(self, ending: bool) -> None:
        try:
            self._deliver(ending)
        except _REFUSALS as error:
            logger.warning("Foray takes no more points for this run: %s", error)
            self._failing = self._refused = True
        except Exception as error:
            if not self._failing:
                logger.warning("Foray will keep this run's points and try again: %s", error)
            self._failing = True
        else:
            self._failing = False

    def _deliver(self, ending: bool) -> None:
        if self._stored is None:
            if not (self._backlog or ending or self._from_step is not None):
                # Its first point will say whether the script counts steps or gives them.
                return
            self._stored = self._destination.open(self._from_step)
            self._clock_shift = self._stored.elapsed
            self._step_shift = self._stored.step if self.counts_from_zero else 0
        # Only what waits now: chasing a busy script would send many tiny batches.
        waiting = len(self._backlog)
        while waiting > 0:
            batch = self._backlog.batch()
            self._send(batch, self._stored)
            if self._abandoned.is_set():
                # The script has named the backlog's folder as the one to import, so it must stay.
                return
            self._backlog.confirm()
            waiting -= len(batch) or waiting
        if ending:
            self._destination.finish()
            self._delivered = True
        elif time.monotonic() - self._last_contact >= self._destination.heartbeat_seconds:
            self._send([], self._stored)

    def _send(self, batch: list[Point], stored: StoredProgress) -> None:
        given = [point for point in batch if isinstance(point, Episode)]
        self._rewind_to_meet(given, stored)
        # Copies, so that a batch which fails is numbered the same when it is sent again.
        phases = {phase: position.model_copy() for phase, position in stored.phases.items()}
        episodes = []
        for episode in given:
            last = phases[episode.phase]
            step = max(episode.step + self._step_shift, last.step)
            elapsed = round((episode.elapsed or 0.0) + self._clock_shift, 6)
            episodes.append(replace(episode, index=last.next_index, step=step, elapsed=elapsed))
            last.next_index, last.step = last.next_index + 1, step
        metrics = [point for point in batch if isinstance(point, Metric)]
        if self._step_shift:
            metrics = [replace(metric, step=metric.step + self._step_shift) for metric in metrics]
        self._destination.write(episodes, metrics)
        stored.phases = phases
        self._begun.update(episode.phase for episode in given)
        self._last_contact = time.monotonic()

    def _rewind_to_meet(self, episodes: list[Episode], stored: StoredProgress) -> None:
        """A restarted script whose first episode lies in the past went back to a checkpoint."""
        trains = stored.phases["train"].next_index > 0
        phase: Phase = "train" if trains else "eval"
        first = next((episode for episode in episodes if episode.phase == phase), None)
        if first is None or phase in self._begun or not stored.phases[phase].next_index:
            return
        step = first.step + self._step_shift
        # Several evaluations may end on one step, but a training episode takes at least one.
        if step < stored.phases[phase].step + trains:
            stored.phases = self._destination.open(max(step - 1, 0)).phases

"""When DeepSea counts as solved, by bsuite's rule."""

from collections.abc import Sequence

from foray.records import Metric, Recorder
from foray_worker.agents.base import Snapshot
from foray_worker.envs.streams import Finished


class Solving:
    """Solved once fewer than 90% of the episodes so far have missed the reward."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._misses = 0
        self._solved_at: int | None = None

    def observe(self, finished: Sequence[Finished], step: int, episodes: int) -> None:
        """`episodes` counts the `finished` ones too."""
        self._misses += sum(episode.return_ < 0.5 for episode in finished)
        if self._solved_at is None and 10 * self._misses < 9 * episodes:
            self._solved_at = episodes
        # As curves, both can be compared at any horizon like any other metric.
        self._recorder.metric(Metric("episodes_to_solve", step, self._solved_at or episodes))
        self._recorder.metric(Metric("solved", step, float(self._solved_at is not None)))

    def snapshot(self) -> Snapshot:
        return Snapshot({"misses": self._misses, "solved_at": self._solved_at})

    def restore(self, snapshot: Snapshot) -> None:
        self._misses, self._solved_at = snapshot.state["misses"], snapshot.state["solved_at"]

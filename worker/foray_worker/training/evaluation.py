"""Episodes with exploration off, which leave training as it would have been without them."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from foray.records import Integers
from foray_worker.agents.base import Agent
from foray_worker.envs.streams import Finished, Streams

# A greedy policy can stall for ever in a game that has no cap of its own.
_MAX_STEPS = 100_000


class Evaluation:
    """An episode's randomness follows from its index alone, so a snapshot needs only the count.

    With chance `epsilon` a uniform action replaces the agent's.
    """

    def __init__(
        self,
        agent: Agent,
        open_streams: Callable[[], Streams],
        seed: np.random.SeedSequence,
        epsilon: float,
    ) -> None:
        self._agent = agent
        self._epsilon = epsilon
        self._open_streams = open_streams
        self._seed = seed
        self._streams: Streams | None = None
        self._index: int | None = None

    def play(self, index: int, deadline: float) -> Finished | None:
        """Go on with episode `index` until it ends, or until `perf_counter` passes `deadline`."""
        streams = self._streams = self._streams or self._open_streams()
        if index != self._index:
            own = np.random.SeedSequence(
                self._seed.entropy, spawn_key=(*self._seed.spawn_key, index)
            )
            environment_seed, agent_seed, epsilon_seed = own.spawn(3)
            streams.reset(environment_seed)
            self._rng = np.random.default_rng(agent_seed)
            self._epsilon_rng = np.random.default_rng(epsilon_seed)
            self._index = index
        while True:
            streams.send(self._act(streams))
            _, finished = streams.receive()
            if finished:
                return finished[0]
            so_far = streams.progress(0)
            if so_far.length >= (streams.task.facts.max_episode_steps or _MAX_STEPS):
                return so_far
            if perf_counter() >= deadline:
                return None

    def _act(self, streams: Streams) -> Integers:
        if self._epsilon_rng.random() < self._epsilon:
            return self._epsilon_rng.integers(len(streams.task.facts.action_names), size=1)
        return self._agent.exploit(streams.observations, self._rng)

    def close(self) -> None:
        if self._streams:
            self._streams.close()

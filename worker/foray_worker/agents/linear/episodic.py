"""What the linear agents share: a policy that is fixed for an episode, and revised after it."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foray.records import Arrays, Floats, Integers, Metric
from foray_worker.agents.base import Agent, Beliefs, Context, Observations, Snapshot, Transitions

Tables = dict[str, NDArray[Any]]

_STATISTICS_PER_DOUBLING = 8


class Trajectory(NamedTuple):
    """One episode, as [horizon] arrays."""

    states: Integers
    actions: Integers
    rewards: Floats


def greedy(values: Floats) -> Floats:
    """The policy that picks uniformly among the best actions, which are the last axis."""
    best = values == values.max(axis=-1, keepdims=True)
    policy: Floats = best / best.sum(axis=-1, keepdims=True)
    return policy


def sample_actions(policy: Floats, rng: np.random.Generator) -> Integers:
    """One action for each row of a [rows, actions] policy."""
    sums = policy.cumsum(axis=1)
    actions: Integers = (sums > rng.random((len(sums), 1)) * sums[:, -1:]).argmax(axis=1)
    return actions


class EpisodicAgent(Agent):
    """A subclass builds its tables, then calls `adopt` with its first policy."""

    def __init__(self, context: Context) -> None:
        facts = context.facts
        assert facts.horizon is not None
        assert facts.states is not None
        self.context = context
        self.horizon, self.states = facts.horizon, facts.states
        self.actions = len(facts.action_names)
        self.shape = self.horizon, self.states, self.actions
        self.rng = np.random.default_rng(context.seed)
        self.episodes = 0
        """How many episodes it has learned from."""
        self._played: list[tuple[int, float]] = []
        self._estimates: Beliefs | None = None

    @abstractmethod
    def revise(self, trajectory: Trajectory) -> Floats:
        """Learn from an episode, and give the next one's [horizon, states, actions] policy."""

    @abstractmethod
    def estimate(self) -> Beliefs:
        """Its action values, as [horizon, states, actions] arrays."""

    @abstractmethod
    def statistics(self, trajectory: Trajectory) -> dict[str, float]:
        """Metrics on what it knows, having learned from `trajectory`."""

    @abstractmethod
    def tables(self) -> Tables:
        """All that it has learned. They are restored in place, so they are never rebound."""

    def preferences(self) -> Floats:
        """What it maximises with exploration off, as [horizon, states, actions]."""
        return self._current_estimates().mean

    def adopt(self, policy: Floats) -> None:
        self._policy = policy
        # An episode meets each (step, state) at most once, so all its actions can be drawn now.
        self._plan = sample_actions(policy.reshape(-1, self.actions), self.rng)
        self._estimates = None

    def act(self, observations: Observations) -> Integers:
        self._place = place = int(observations.argmax())
        return self._plan[place : place + 1]

    def observe(self, transitions: Transitions) -> None:
        self._played.append((self._place, transitions.rewards.item()))
        if len(self._played) < self.horizon:
            return
        places, rewards = map(np.array, zip(*self._played, strict=True))
        trajectory = Trajectory(places % self.states, self._plan[places], rewards)
        self._played = []
        self.episodes += 1
        self.adopt(self.revise(trajectory))
        period = max(2 ** (self.episodes.bit_length() - 1) // _STATISTICS_PER_DOUBLING, 1)
        if self.episodes % period == 0:
            for name, value in self.statistics(trajectory).items():
                self.context.recorder.metric(Metric(name, self.episodes * self.horizon, value))

    def _current_estimates(self) -> Beliefs:
        self._estimates = self._estimates or self.estimate()
        return self._estimates

    def _rows(self, table: Floats, observations: Observations) -> Floats:
        rows: Floats = table.reshape(-1, self.actions)[observations.argmax(axis=1)]
        return rows

    def exploit(self, observations: Observations, rng: np.random.Generator) -> Integers:
        return sample_actions(greedy(self._rows(self.preferences(), observations)), rng)

    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs:
        mean, deviation, _ = self._current_estimates()
        assert deviation is not None
        return Beliefs(self._rows(mean, observations), self._rows(deviation, observations))

    def policy(self) -> Floats:
        return self._policy

    def weights(self) -> Arrays:
        return {
            "policy": self._policy,
            "greedy_policy": greedy(self.preferences()),
            "action_values": self._current_estimates().mean,
        }

    def snapshot(self) -> Snapshot:
        arrays = {**self.tables(), "policy": self._policy, "plan": self._plan}
        return Snapshot(
            {
                "rng": self.rng.bit_generator.state,
                "episodes": self.episodes,
                "played": list(self._played),
            },
            {name: array.copy() for name, array in arrays.items()},
        )

    def restore(self, snapshot: Snapshot) -> None:
        for name, table in self.tables().items():
            table[...] = snapshot.arrays[name]
        self._policy, self._plan = snapshot.arrays["policy"], snapshot.arrays["plan"]
        self.rng.bit_generator.state = snapshot.state["rng"]
        self.episodes = snapshot.state["episodes"]
        self._played = [(place, reward) for place, reward in snapshot.state["played"]]
        self._estimates = None

    def abandon_episodes(self) -> None:
        self._played = []

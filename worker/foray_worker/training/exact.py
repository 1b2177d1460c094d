"""What can be known exactly on a finite MDP: a policy's value, regret, and maps over states."""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foray.catalog.environments.mdp import FiniteMDP
from foray.records import Arrays, Budget, Floats, Integers, Metric, Recorder
from foray_worker.agents.base import Agent, Snapshot, Transitions

MAPS_PER_RUN = 40
_OBSERVATIONS_AT_ONCE = 512


class Exact:
    """Watches an agent on an MDP whose model is known. The agent learns nothing from it."""

    def __init__(self, model: FiniteMDP, agent: Agent, budget: Budget, recorder: Recorder) -> None:
        self._budget = budget
        self._model = model
        self._agent = agent
        self._recorder = recorder
        self._optimal_values = model.values()
        self._optimum = float(model.start @ self._optimal_values[0])
        self._visits = [0] * self._optimal_values.size
        self._regret = 0.0
        self._last_map = 0, 0
        """The step and the number of episodes at the latest map."""

    def observe(self, transitions: Transitions, step: int, finished: int) -> None:
        """Call it before the agent observes, while its policy is still the one that it played."""
        for index in transitions.observations.argmax(1).tolist():
            self._visits[index] += 1
        if finished and (policy := self._agent.policy()) is not None:
            value = self._model.expected_return(policy)
            self._regret += finished * (self._optimum - value)
            self._recorder.metric(Metric("policy_value", step, value))
            self._recorder.metric(Metric("regret", step, self._regret))

    def _map_number(self, step: int, episodes: int) -> int:
        """Maps are spaced evenly in the root of the budget, because most changes come early."""
        return int(MAPS_PER_RUN * sqrt(self._budget.share_used(step, episodes) or 0))

    def record_maps_if_due(self, step: int, episodes: int) -> None:
        if self._map_number(step, episodes) > self._map_number(*self._last_map):
            self._last_map = step, episodes
            self._recorder.arrays("maps", step, self._maps(np.random.default_rng(step)))

    def _maps(self, rng: np.random.Generator) -> Arrays:
        shape = self._model.rewards.shape
        policy = self._agent.policy()
        actions, means, deviations = self._ask_agent(rng, for_actions=policy is None)
        if policy is None:
            policy = np.eye(shape[-1])[actions]
        maps: dict[str, Floats] = {
            "policy": policy,
            "true_value": self._model.values(policy),
            "optimal_value": self._optimal_values,
        }
        if means is not None:
            maps["value"] = np.vecdot(policy, means)
        if deviations is not None:
            maps["uncertainty"] = deviations.mean(axis=-1)
        if self._model.right is not None:
            maps["right"] = np.take_along_axis(policy, self._model.right[..., None], -1)[..., 0]
        return {
            "visits": np.array(self._visits, np.int64).reshape(shape[:2]),
            "action": policy.argmax(axis=-1).astype(np.int16),
            "reachable": self._model.reachable,
            **{name: values.astype(np.float32) for name, values in maps.items()},
        }

    def _ask_agent(
        self, rng: np.random.Generator, *, for_actions: bool
    ) -> tuple[Integers, Floats | None, Floats | None]:
        """Its actions, and its beliefs' means and deviations. Unreachable states hold zeros."""
        reachable = self._model.reachable
        states = np.flatnonzero(reachable)
        actions, means, deviations = [], [], []
        for first in range(0, len(states), _OBSERVATIONS_AT_ONCE):
            some = states[first : first + _OBSERVATIONS_AT_ONCE]
            observations = np.zeros((len(some), reachable.size), np.float32)
            observations[np.arange(len(some)), some] = 1
            if beliefs := self._agent.beliefs(observations, rng):
                means.append(beliefs.mean)
                if beliefs.deviation is not None:
                    deviations.append(beliefs.deviation)
            if beliefs and self._agent.greedy_on_beliefs:
                actions.append(beliefs.best_actions(rng))
            elif for_actions:
                actions.append(self._agent.exploit(observations, rng))

        def spread(parts: list[NDArray[Any]]) -> NDArray[Any]:
            table = np.zeros((*reachable.shape, *parts[0].shape[1:]), parts[0].dtype)
            table[reachable] = np.concatenate(parts)
            return table

        return (
            spread(actions) if actions else np.zeros(reachable.shape, np.int64),
            spread(means) if means else None,
            spread(deviations) if deviations else None,
        )

    def snapshot(self) -> Snapshot:
        return Snapshot(
            {"regret": self._regret, "last_map": list(self._last_map)},
            {"visits": np.array(self._visits, np.int64)},
        )

    def restore(self, snapshot: Snapshot) -> None:
        self._regret = snapshot.state["regret"]
        self._visits = snapshot.arrays["visits"].tolist()
        self._last_map = tuple(snapshot.state["last_map"])

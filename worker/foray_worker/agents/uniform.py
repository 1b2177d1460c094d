"""The agent that acts uniformly at random."""

import numpy as np

from foray.catalog import AgentParams
from foray.records import Floats, Integers
from foray_worker.agents.base import Agent, Context, Observations, Snapshot, Transitions


class Uniform(Agent):
    def __init__(self, params: AgentParams, context: Context) -> None:
        self._facts = context.facts
        self._actions = len(context.facts.action_names)
        self._rng = np.random.default_rng(context.seed)

    def act(self, observations: Observations) -> Integers:
        return self.exploit(observations, self._rng)

    def observe(self, transitions: Transitions) -> None:
        pass

    def exploit(self, observations: Observations, rng: np.random.Generator) -> Integers:
        return (rng.random(len(observations)) * self._actions).astype(np.int64)

    def policy(self) -> Floats | None:
        if self._facts.horizon is None or self._facts.states is None:
            return None
        return np.full((self._facts.horizon, self._facts.states, self._actions), 1 / self._actions)

    def snapshot(self) -> Snapshot:
        return Snapshot({"rng": self._rng.bit_generator.state})

    def restore(self, snapshot: Snapshot) -> None:
        self._rng.bit_generator.state = snapshot.state["rng"]

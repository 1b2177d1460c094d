"""Ridge regression of action values on one-hot (step, state, action) features.

The design matrix is then diagonal: the visit counts plus λ.
"""

from abc import abstractmethod

import numpy as np

from foray.catalog.algorithms.linear import ValueRegressionParams
from foray.records import Floats
from foray_worker.agents.base import Beliefs, Context
from foray_worker.agents.linear.episodic import EpisodicAgent, Tables, Trajectory, greedy


class ValueRegressor(EpisodicAgent):
    """Acts greedily on φᵀω + shift·‖φ‖, in the norm of the inverse design matrix."""

    def __init__(self, params: ValueRegressionParams, context: Context, penalty: float) -> None:
        super().__init__(context)
        self._backs_up = params.targets == "backup"
        self._design = np.full(self.shape, penalty)
        self._target_sums = np.zeros(self.shape)
        """Of returns-to-go or, when backing up, of the rewards alone."""
        self._arrivals = np.zeros((*self.shape, self.states if self._backs_up else 0))
        self.adopt(self._explore())

    @abstractmethod
    def scale(self) -> float:
        """How many widths ‖φ‖ it may be off by."""

    @abstractmethod
    def shift(self) -> Floats | float:
        """How many times `scale` each action value is raised by, for one episode."""

    def action_values(self, offsets: Floats | float) -> Floats:
        """The fitted values plus `offsets`, which enter the targets when backing up."""
        values: Floats = self._target_sums / self._design + offsets
        if self._backs_up:
            for step in reversed(range(self.horizon - 1)):
                values[step] += self._arrivals[step] @ values[step + 1].max(1) / self._design[step]
        return values

    def _deviation(self) -> Floats:
        deviation: Floats = self.scale() / np.sqrt(self._design)
        return deviation

    def _explore(self) -> Floats:
        return greedy(self.action_values(self.shift() * self._deviation()))

    def revise(self, trajectory: Trajectory) -> Floats:
        states, actions, rewards = trajectory
        steps = np.arange(self.horizon)
        self._design[steps, states, actions] += 1
        if self._backs_up:
            self._target_sums[steps, states, actions] += rewards
            self._arrivals[steps[:-1], states[:-1], actions[:-1], states[1:]] += 1
        else:
            self._target_sums[steps, states, actions] += rewards[::-1].cumsum()[::-1]
        return self._explore()

    def estimate(self) -> Beliefs:
        return Beliefs(self.action_values(0.0), self._deviation())

    def statistics(self, trajectory: Trajectory) -> dict[str, float]:
        return {
            "posterior/design_log_det": float(np.log(self._design).sum()),
            "posterior/deviation": float(self._deviation().mean()),
        }

    def tables(self) -> Tables:
        return {
            "design": self._design,
            "target_sums": self._target_sums,
            "arrivals": self._arrivals,
        }

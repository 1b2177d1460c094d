"""Optimistic policy evaluation and the mirror-descent step, shared by RLSPO, OPPO and POMD."""

from abc import abstractmethod
from collections.abc import Callable
from math import ceil, log, sqrt

import numpy as np

from foray.catalog.algorithms.linear import PolicyOptimizationParams, RidgeParams
from foray.records import Floats
from foray_worker.agents.base import Beliefs, Context
from foray_worker.agents.linear.episodic import EpisodicAgent, Tables, Trajectory
from foray_worker.agents.linear.kernel import Prediction, make_kernel

Backup = Callable[[int, Floats], Floats]
"""From a step and the next step's [states] values to a new array of [pairs] action values."""


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


class PolicyOptimizer(EpisodicAgent):
    """π ∝ π·exp(αQ), where Q is an optimistic estimate of π's own action values."""

    def __init__(self, params: PolicyOptimizationParams, context: Context) -> None:
        super().__init__(context)
        self._schedule = params
        self.stationary: bool = (
            context.features.stationary if params.stationary is None else params.stationary
        )
        self.logits = np.zeros(self.shape)
        self.values = np.zeros((self.horizon + 1, self.states))
        """V of the latest evaluation, with a last row of zeros."""
        self.adopt(softmax(self.logits))

    @abstractmethod
    def optimistic_backup(self) -> Backup:
        """The backup for one evaluation, before clipping."""

    @abstractmethod
    def remember(self, trajectory: Trajectory) -> None: ...

    def planned_episodes(self) -> int:
        """The papers' K."""
        if self._schedule.doubling:
            return 1 << (self.episodes.bit_length() - 1) if self.episodes else 1
        budget = self.context.budget
        return budget.episodes or ceil((budget.steps or 1) / self.horizon)

    def learning_rate(self) -> float:
        return self._schedule.learning_rate or sqrt(
            2 * log(self.actions) / (self.horizon**2 * self.planned_episodes())
        )

    def evaluate(self) -> Floats:
        """Fill `values` for the present policy, and give its [horizon, states, actions] Q."""
        backup, policy, values = self.optimistic_backup(), self.policy(), self.values
        action_values = np.empty(self.shape)
        by_pair = action_values.reshape(self.horizon, -1)
        for step in reversed(range(self.horizon)):
            unclipped = backup(step, values[step + 1])
            np.minimum(np.maximum(unclipped, 0.0), float(self.horizon - step), out=by_pair[step])
            np.vecdot(action_values[step], policy[step], out=values[step])
        return action_values

    def revise(self, trajectory: Trajectory) -> Floats:
        # Episode k is evaluated on the k − 1 before it, and its own targets need that evaluation.
        self.logits += self.learning_rate() * self.evaluate()
        self.remember(trajectory)
        if self._schedule.doubling and (self.episodes + 1).bit_count() == 1:
            self.logits[...] = 0
        return softmax(self.logits)

    def preferences(self) -> Floats:
        return self.logits

    def statistics(self, trajectory: Trajectory) -> dict[str, float]:
        met = self.policy()[np.arange(self.horizon), trajectory.states]
        entropy = -(met * np.log(np.maximum(met, 1e-300))).sum() / self.horizon
        assert self.context.facts.optimum is not None
        optimism = self.values[0, trajectory.states[0]] - self.context.facts.optimum
        return {"policy_entropy": float(entropy), "posterior/optimism": float(optimism)}

    def tables(self) -> Tables:
        return {"logits": self.logits, "values": self.values}


class RidgeOptimizer(PolicyOptimizer):
    """Estimates rewards and next values by the two regressions of a linear kernel MDP."""

    def __init__(self, params: RidgeParams, context: Context) -> None:
        super().__init__(params, context)
        self.kernel = make_kernel(
            context.features, self.shape, self.stationary, params.regularization
        )

    @abstractmethod
    def deviation(self, reward_width: Floats, next_width: Floats) -> Floats:
        """How unsure it is of action values whose two parts have these widths."""

    def remember(self, trajectory: Trajectory) -> None:
        self.kernel.add(trajectory, self.values[1:])

    def _predictions(self) -> tuple[Prediction, Prediction]:
        by_step = [self.kernel.predict_next(*step) for step in enumerate(self.values[1:])]
        return self.kernel.predict_rewards(), Prediction(*map(np.array, zip(*by_step, strict=True)))

    def estimate(self) -> Beliefs:
        rewards, following = self._predictions()
        return Beliefs(
            (rewards.mean + following.mean).reshape(self.shape),
            self.deviation(rewards.width(), following.width()).reshape(self.shape),
        )

    def statistics(self, trajectory: Trajectory) -> dict[str, float]:
        rewards, following = self._predictions()
        return {
            **super().statistics(trajectory),
            "posterior/transition_log_det": self.kernel.transitions.log_det(),
            "posterior/reward_log_det": self.kernel.rewards.log_det(),
            "posterior/transition_width": float(following.width().mean()),
            "posterior/reward_width": float(rewards.width().mean()),
        }

    def tables(self) -> Tables:
        return {
            **super().tables(),
            **self.kernel.transitions.tables("transitions"),
            **self.kernel.rewards.tables("rewards"),
        }

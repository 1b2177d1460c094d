"""The two regressions of a linear kernel MDP (RLSPO, Algorithm 1, lines 13 to 17).

A pair is a state and an action, numbered ``state * actions + action``.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from foray.catalog.environments.mdp import Features
from foray.records import Floats
from foray_worker.agents.linear.episodic import Trajectory
from foray_worker.agents.linear.ridge import Ridge

Shape = tuple[int, int, int]


class Prediction(NamedTuple):
    mean: Floats
    """φᵀθ, as [..., pairs]."""
    whitened: Floats
    """Wφ, as [..., pairs, d]. Its product with z ~ N(0, I) is φᵀξ, with ξ ~ N(0, Σ⁻¹)."""

    def width(self) -> Floats:
        """√(φᵀΣ⁻¹φ)"""
        width: Floats = np.sqrt(np.vecdot(self.whitened, self.whitened))
        return width


class Kernel(ABC):
    """`shape` is (horizon, states, actions). A stationary kernel pools the data of all steps."""

    transitions: Ridge
    rewards: Ridge
    dimension: int
    """The paper's d, the larger size of the two feature maps."""
    independent: bool
    """Whether each pair has weights of its own, so that their noises are independent."""

    def __init__(self, shape: Shape, stationary: bool) -> None:
        horizon, self._states, self._actions = shape
        self._pairs = self._states * self._actions
        self._steps = np.arange(horizon)
        self._models = 1 if stationary else horizon
        self._model_of_step = self._steps % self._models

    @abstractmethod
    def predict_rewards(self) -> Prediction:
        """For every step, as [horizon, pairs]."""

    @abstractmethod
    def predict_next(self, step: int, next_values: Floats) -> Prediction:
        """The expectation of the [states] `next_values` after each pair."""

    @abstractmethod
    def add(self, trajectory: Trajectory, next_values: Floats) -> None:
        """Learn from an episode, with the [horizon, states] values that followed each step."""

    def _reached_values(self, trajectory: Trajectory, next_values: Floats) -> Floats:
        # The last step's next values are all zero, so any state will do for it.
        reached: Floats = next_values[self._steps, np.concatenate([trajectory.states[1:], [0]])]
        return reached


class OneHotKernel(Kernel):
    """ψ = e(s, a, s′) and ϕ = e(s, a). Each pair is then a block, in which φ is V itself."""

    independent = True

    def __init__(self, shape: Shape, stationary: bool, regularization: float) -> None:
        super().__init__(shape, stationary)
        self.dimension = self._pairs * self._states
        self.transitions = Ridge(self._models * self._pairs, self._states, regularization)
        self.rewards = Ridge(self._models * self._pairs, 1, regularization)
        by_model = self._models, -1, self._states
        self._weights = list(self.transitions.weights.reshape(by_model))
        self._whiteners = list(self.transitions.whitener.reshape(by_model))

    def predict_rewards(self) -> Prediction:
        return Prediction(
            self.rewards.weights.reshape(-1, self._pairs)[self._model_of_step],
            self.rewards.whitener.reshape(-1, self._pairs, 1)[self._model_of_step],
        )

    def predict_next(self, step: int, next_values: Floats) -> Prediction:
        model = step % self._models
        return Prediction(
            self._weights[model].dot(next_values),
            self._whiteners[model].dot(next_values).reshape(self._pairs, -1),
        )

    def add(self, trajectory: Trajectory, next_values: Floats) -> None:
        states, actions, rewards = trajectory
        blocks = self._model_of_step * self._pairs + states * self._actions + actions
        self.transitions.add(blocks, next_values, self._reached_values(trajectory, next_values))
        self.rewards.add(blocks, np.ones((len(blocks), 1)), rewards)


class DenseKernel(Kernel):
    """Any [states, actions, next states, d₁] ψ and [states, actions, d₂] ϕ."""

    independent = False

    def __init__(
        self, shape: Shape, stationary: bool, regularization: float, psi: Floats, phi: Floats
    ) -> None:
        super().__init__(shape, stationary)
        self._psi = np.ascontiguousarray(psi.reshape(self._pairs, self._states, -1).mT)
        self._phi = phi.reshape(self._pairs, -1)
        self.dimension = max(psi.shape[-1], phi.shape[-1])
        self.transitions = Ridge(self._models, psi.shape[-1], regularization)
        self.rewards = Ridge(self._models, phi.shape[-1], regularization)

    def predict_rewards(self) -> Prediction:
        return Prediction(
            (self.rewards.weights @ self._phi.T)[self._model_of_step],
            (self._phi @ self.rewards.whitener.mT)[self._model_of_step],
        )

    def predict_next(self, step: int, next_values: Floats) -> Prediction:
        model = step % self._models
        features = self._psi @ next_values
        return Prediction(
            features @ self.transitions.weights[model],
            features @ self.transitions.whitener[model].T,
        )

    def add(self, trajectory: Trajectory, next_values: Floats) -> None:
        pairs = trajectory.states * self._actions + trajectory.actions
        self.transitions.add(
            self._model_of_step,
            np.vecdot(self._psi[pairs], next_values[:, None]),
            self._reached_values(trajectory, next_values),
        )
        self.rewards.add(self._model_of_step, self._phi[pairs], trajectory.rewards)


def make_kernel(features: Features, shape: Shape, stationary: bool, penalty: float) -> Kernel:
    if features.transitions is None or features.rewards is None:
        return OneHotKernel(shape, stationary, penalty)
    return DenseKernel(shape, stationary, penalty, features.transitions, features.rewards)

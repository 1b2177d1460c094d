"""Randomized least-squares policy optimization (RLSPO, Algorithm 1)."""

from math import ceil, log, sqrt

import numpy as np
from scipy.special import ndtri

from foray.catalog.algorithms.linear import RLSPOParams
from foray.records import Floats
from foray_worker.agents.base import Context
from foray_worker.agents.linear.kernel import Prediction
from foray_worker.agents.linear.policy_optimization import Backup, RidgeOptimizer

_DELTA = 0.05


def largest_normal(rng: np.random.Generator, draws: int, shape: tuple[int, ...]) -> Floats:
    """The maximum of so many standard normals, from one uniform: its distribution is Φ^draws."""
    # Worked from the upper tail, where U^(1/M) would round to 1.
    upper_tail = -np.expm1(np.log(rng.uniform(1e-300, 1, shape)) / draws)
    largest: Floats = -ndtri(upper_tail)
    return largest


class RLSPO(RidgeOptimizer):
    def __init__(self, params: RLSPOParams, context: Context) -> None:
        super().__init__(params, context)
        d = self.kernel.dimension
        first, second = params.transition_variance, params.reward_variance
        self.transition_scale = sqrt(self.horizon**2 * d if first is None else first)
        self.reward_scale = sqrt(d if second is None else second)
        self.samples = params.samples or ceil(d * log(_DELTA / 18) / log(0.841))

    def optimistic_backup(self) -> Backup:
        return self._independent_backup() if self.kernel.independent else self._shared_backup()

    def _independent_backup(self) -> Backup:
        """Each pair's noise is a normal of its own, so only its maximum need be drawn."""
        rewards, predict = self.kernel.predict_rewards(), self.kernel.predict_next
        reward_noise, noise = largest_normal(self.rng, self.samples, (2, *rewards.mean.shape))
        optimistic_rewards = rewards.mean + self.reward_scale * rewards.width() * reward_noise
        noise *= self.transition_scale

        def backup(step: int, next_values: Floats) -> Floats:
            following = predict(step, next_values)
            values: Floats = following.mean + following.width() * noise[step]
            values += optimistic_rewards[step]
            return values

        return backup

    def _shared_backup(self) -> Backup:
        rewards = self.kernel.predict_rewards()

        def backup(step: int, next_values: Floats) -> Floats:
            following = self.kernel.predict_next(step, next_values)
            reward = Prediction(rewards.mean[step], rewards.whitened[step])
            best_following = self._best_draw(following, self.transition_scale)
            return best_following + self._best_draw(reward, self.reward_scale)

        return backup

    def _best_draw(self, prediction: Prediction, scale: float) -> Floats:
        """maxⱼ φᵀ(θ + ξⱼ), with ξⱼ ~ N(0, scale²·Σ⁻¹)."""
        normals = self.rng.standard_normal((self.samples, prediction.whitened.shape[-1]))
        best: Floats = prediction.mean + scale * (normals @ prediction.whitened.T).max(axis=0)
        return best

    def deviation(self, reward_width: Floats, next_width: Floats) -> Floats:
        return np.hypot(self.reward_scale * reward_width, self.transition_scale * next_width)

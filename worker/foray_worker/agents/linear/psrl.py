"""Posterior sampling on a linear action-value function (BDQN, Algorithm 2)."""

from math import sqrt

from foray.catalog.algorithms.linear import PSRLParams
from foray.records import Floats
from foray_worker.agents.base import Context
from foray_worker.agents.linear.value_regression import ValueRegressor


class LinearPSRL(ValueRegressor):
    """With λ = noise / prior, the posterior is N(the ridge estimate, noise·Σ⁻¹)."""

    def __init__(self, params: PSRLParams, context: Context) -> None:
        self._noise_variance = params.noise_variance
        super().__init__(params, context, params.noise_variance / params.prior_variance)

    def scale(self) -> float:
        return sqrt(self._noise_variance)

    def shift(self) -> Floats:
        return self.rng.standard_normal(self.shape)

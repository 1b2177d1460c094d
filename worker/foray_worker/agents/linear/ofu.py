"""Optimism on a linear action-value function (BDQN, Algorithm 3)."""

from math import log, prod, sqrt

from foray.catalog.algorithms.linear import OFUParams
from foray_worker.agents.base import Context
from foray_worker.agents.linear.value_regression import ValueRegressor


class LinearOFU(ValueRegressor):
    def __init__(self, params: OFUParams, context: Context) -> None:
        self._params = params
        super().__init__(params, context, params.regularization)

    def scale(self) -> float:
        """The confidence radius, with σ = L = L_ω = 1."""
        penalty = self._params.regularization
        information = prod(self.shape) * log(1 + self.episodes / penalty)
        radius = sqrt(2 * log(1 / self._params.delta) + information) + sqrt(penalty)
        return self._params.radius_scale * radius

    def shift(self) -> float:
        return 1.0

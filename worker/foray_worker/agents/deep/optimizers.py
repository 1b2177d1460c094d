"""Optimisers that step all weights at once, in place, and never wait for the device."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from foray.catalog.algorithms.deep_params import DeepParams


class Optimizer(ABC):
    def __init__(self, params: DeepParams, weights: dict[str, Tensor]) -> None:
        self.state: dict[str, Tensor] = {}
        self._params = params
        self._names = list(weights)
        self._weights = list(weights.values())

    def step(self, gradients: list[Tensor]) -> None:
        """Descend. `gradients` are in the order of the weights, and may be overwritten."""
        if limit := self._params.max_gradient_norm:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            torch._foreach_div_(gradients, norm.div_(limit).clamp_(min=1))
        self._descend(gradients)

    @abstractmethod
    def _descend(self, gradients: list[Tensor]) -> None: ...

    def _zeros(self, kind: str) -> list[Tensor]:
        zeros = [torch.zeros_like(weight) for weight in self._weights]
        self.state |= {f"{kind}.{n}": zero for n, zero in zip(self._names, zeros, strict=True)}
        return zeros


class Adam(Optimizer):
    """PyTorch's fused kernel, without `torch.optim`, whose Python outweighs a small update."""

    def __init__(self, params: DeepParams, weights: dict[str, Tensor]) -> None:
        super().__init__(params, weights)
        self._means, self._squares = self._zeros("mean"), self._zeros("square")
        self._count = self.state["count"] = self._weights[0].new_zeros(1)

    def _descend(self, gradients: list[Tensor]) -> None:
        self._count.add_(1)
        torch._fused_adam_(
            self._weights,
            gradients,
            self._means,
            self._squares,
            [],
            [self._count] * len(gradients),
            lr=self._params.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=self._params.optimizer_epsilon,
            amsgrad=False,
            maximize=False,
        )


class RMSProp(Optimizer):
    """Centred RMSProp with ε inside the root (Graves, 2013). PyTorch's puts it outside."""

    def __init__(self, params: DeepParams, weights: dict[str, Tensor]) -> None:
        super().__init__(params, weights)
        self._means, self._squares = self._zeros("mean"), self._zeros("square")
        self._velocities = self._zeros("velocity") if params.momentum else []

    def _descend(self, gradients: list[Tensor]) -> None:
        params, fresh = self._params, 1 - self._params.rmsprop_decay
        torch._foreach_lerp_(self._means, gradients, fresh)
        torch._foreach_mul_(self._squares, params.rmsprop_decay)
        torch._foreach_addcmul_(self._squares, gradients, gradients, fresh)
        spreads = torch._foreach_addcmul(self._squares, self._means, self._means, -1)
        # Rounding can leave a variance below zero by more than a small ε.
        torch._foreach_clamp_min_(spreads, 0)
        torch._foreach_add_(spreads, params.optimizer_epsilon)
        torch._foreach_sqrt_(spreads)
        if self._velocities:
            torch._foreach_mul_(self._velocities, params.momentum)
            torch._foreach_addcdiv_(self._velocities, gradients, spreads, -params.learning_rate)
            torch._foreach_add_(self._weights, self._velocities)
        else:
            torch._foreach_addcdiv_(self._weights, gradients, spreads, -params.learning_rate)


OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "rmsprop": RMSProp}

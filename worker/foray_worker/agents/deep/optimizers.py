"""Optimisers that step one flat tensor of weights in place, and never wait for the device."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from foray.catalog.algorithms.deep_params import DeepParams

# The fused kernel gives a GPU one block of threads for each tensor or 65,536 of its values.
_GPU_PIECES = 32


class Optimizer(ABC):
    def __init__(self, params: DeepParams, weights: Tensor, gradient: Tensor) -> None:
        self.state = {"mean": torch.zeros_like(weights), "square": torch.zeros_like(weights)}
        self._params = params
        self._weights = weights
        self._gradient = gradient

    def step(self) -> None:
        if limit := self._params.max_gradient_norm:
            norm = self._gradient.dot(self._gradient).sqrt_()
            self._gradient.mul_(limit / norm.clamp_min_(limit))
        self._descend()

    @abstractmethod
    def _descend(self) -> None: ...


class Adam(Optimizer):
    """PyTorch's fused kernel, without `torch.optim`, whose Python outweighs a small update."""

    def __init__(self, params: DeepParams, weights: Tensor, gradient: Tensor) -> None:
        super().__init__(params, weights, gradient)
        flats = weights, gradient, self.state["mean"], self.state["square"]
        length = -(-len(weights) // (4 * _GPU_PIECES)) * 4 if weights.is_cuda else len(weights)
        self._pieces = [flat.split(length) for flat in flats]  # type: ignore[no-untyped-call,unused-ignore]
        self._count = self.state["count"] = weights.new_zeros(1)
        self._one = weights.new_ones(1)

    def _descend(self) -> None:
        self._count.add_(self._one)
        weights, gradients, means, squares = self._pieces
        torch._fused_adam_(
            weights,
            gradients,
            means,
            squares,
            [],
            [self._count] * len(weights),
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

    def __init__(self, params: DeepParams, weights: Tensor, gradient: Tensor) -> None:
        super().__init__(params, weights, gradient)
        if params.momentum:
            self.state["velocity"] = torch.zeros_like(weights)
        self._spread = torch.empty_like(weights)

    def _descend(self) -> None:
        params, gradient, spread = self._params, self._gradient, self._spread
        decay, rate = params.rmsprop_decay, params.learning_rate
        mean = self.state["mean"].lerp_(gradient, 1 - decay)
        square = self.state["square"].mul_(decay).addcmul_(gradient, gradient, value=1 - decay)
        torch.addcmul(square, mean, mean, value=-1, out=spread)
        # Rounding can leave a variance below zero by more than a small ε.
        spread.clamp_min_(0).add_(params.optimizer_epsilon).rsqrt_()
        if params.momentum:
            velocity = self.state["velocity"].mul_(params.momentum)
            self._weights.add_(velocity.addcmul_(gradient, spread, value=-rate))
        else:
            self._weights.addcmul_(gradient, spread, value=-rate)


OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "rmsprop": RMSProp}

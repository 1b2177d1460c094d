"""Layers that know their own backward pass.

Autograd's bookkeeping costs as much as a small network's arithmetic, and it allocates every
gradient afresh. These layers call the same kernels, and write into one gradient buffer.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

aten = torch.ops.aten
_NORM_EPSILON = 1e-5


class Affine(NamedTuple):
    """A layer's parameters, or their gradients."""

    weight: Tensor
    bias: Tensor


class Layer(ABC):
    def __init__(self, own: Affine, gradients: Affine) -> None:
        self.weight, self.bias = own
        self.gradients = gradients

    @abstractmethod
    def __call__(self, x: Tensor) -> Tensor: ...

    def in_training(self, x: Tensor) -> Tensor:
        """What `trace` gives, in a pass that `backward` does not follow."""
        return self(x)

    def trace(self, x: Tensor) -> Tensor:
        """The pass that `backward` follows."""
        return self(x)

    @abstractmethod
    def backward(self, x: Tensor, slopes: Tensor, *, first: bool = False) -> Tensor:
        """Set `gradients` from the loss's slopes at the output, and return those at `x`.

        What the `first` layer returns has no meaning.
        """

    def _store(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        self.gradients.weight.copy_(weight)
        self.gradients.bias.copy_(bias)
        return inputs


class Dense(Layer):
    """The weight is [out, in]. An image is flattened with its channels last."""

    def __init__(self, own: Affine, gradients: Affine) -> None:
        super().__init__(own, gradients)
        self._transposed = self.weight.T

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, _flat(x), self._transposed)

    def backward(self, x: Tensor, slopes: Tensor, *, first: bool = False) -> Tensor:
        torch.mm(slopes.T, _flat(x), out=self.gradients.weight)
        torch.sum(slopes, 0, out=self.gradients.bias)
        if first:
            return slopes
        slopes = slopes.mm(self.weight)
        return slopes if x.ndim == 2 else slopes.as_strided(x.shape, x.stride())


class Convolution(Layer):
    """The weight is [out, height, width, in], which PyTorch calls channels_last."""

    def __init__(self, own: Affine, gradients: Affine, stride: int) -> None:
        own, gradients = (Affine(w.permute(0, 3, 1, 2), bias) for w, bias in (own, gradients))
        super().__init__(own, gradients)
        self._stride = stride, stride

    def __call__(self, x: Tensor) -> Tensor:
        images = torch.conv2d(x, self.weight, self.bias, self._stride)
        return images.contiguous(memory_format=torch.channels_last)

    def backward(self, x: Tensor, slopes: Tensor, *, first: bool = False) -> Tensor:
        plain = (0, 0), (1, 1), False, (0, 0), 1
        inputs, weight, bias = aten.convolution_backward.default(
            slopes, x, self.weight, self.bias.shape, self._stride, *plain, (not first, True, True)
        )
        return self._store(slopes if first else inputs, weight, bias)


class LayerNorm(Layer):
    def __call__(self, x: Tensor) -> Tensor:
        return torch.layer_norm(x, self.weight.shape, self.weight, self.bias, _NORM_EPSILON)

    def trace(self, x: Tensor) -> Tensor:
        y, *self._moments = torch.native_layer_norm(
            x, self.weight.shape, self.weight, self.bias, _NORM_EPSILON
        )
        return y

    def backward(self, x: Tensor, slopes: Tensor, *, first: bool = False) -> Tensor:
        inputs, weight, bias = aten.native_layer_norm_backward.default(
            slopes, x, self.weight.shape, *self._moments, self.weight, self.bias, (True,) * 3
        )
        return self._store(inputs, weight, bias)


class BatchNorm(Layer):
    """`trace` and `in_training` use the batch's own statistics, and move the running ones."""

    def __init__(
        self, own: Affine, gradients: Affine, mean: Tensor, variance: Tensor, rate: float
    ) -> None:
        super().__init__(own, gradients)
        self._running = mean, variance
        self._rate = rate

    def __call__(self, x: Tensor) -> Tensor:
        return self._normalise(x, training=False)[0]

    def in_training(self, x: Tensor) -> Tensor:
        return self._normalise(x, training=True)[0]

    def trace(self, x: Tensor) -> Tensor:
        y, *self._moments = self._normalise(x, training=True)
        return y

    def backward(self, x: Tensor, slopes: Tensor, *, first: bool = False) -> Tensor:
        statistics = *self._running, *self._moments
        inputs, weight, bias = aten.native_batch_norm_backward.default(
            slopes, x, self.weight.float(), *statistics, True, _NORM_EPSILON, (True,) * 3
        )
        return self._store(inputs, weight, bias)

    def _normalise(self, x: Tensor, *, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        # The kernel wants its parameters in the type of the running statistics.
        own = self.weight.float(), self.bias.float()
        return torch.native_batch_norm(x, *own, *self._running, training, self._rate, _NORM_EPSILON)


def _flat(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.permute(0, 2, 3, 1).flatten(1)

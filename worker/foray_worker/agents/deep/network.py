"""The feature network and its linear head. All weights lie in one flat tensor."""

from math import prod, sqrt

import numpy as np
import torch
from torch import Tensor

from foray.catalog.algorithms.deep import convolutions, layer_sizes
from foray.catalog.algorithms.deep_params import DeepParams
from foray_worker.agents.deep.layers import (
    Affine,
    BatchNorm,
    Convolution,
    Dense,
    Layer,
    LayerNorm,
)

# Each parameter starts on a cache line, which the fastest kernels need.
_ALIGNMENT = 32


def _weight_shapes(
    params: DeepParams, shape: tuple[int, ...], outputs: int
) -> dict[str, tuple[int, ...]]:
    """The shape of each layer's weight, in order. Its bias has that shape's first length."""
    shapes: dict[str, tuple[int, ...]] = {}
    inputs = shape[0]
    for i, (channels, kernel, _) in enumerate(convolutions(shape)):
        shapes[f"conv{i}"], inputs = (channels, kernel, kernel, inputs), channels
        if params.normalisation == "batch":
            shapes[f"batch_norm{i}"] = (channels,)
    inputs = layer_sizes(shape)[-1]
    for i in range(params.hidden_layers):
        shapes[f"dense{i}"], inputs = (params.features, inputs), params.features
    if params.normalisation == "layer":
        shapes["layer_norm"] = (params.features,)
    if outputs:
        shapes["head"] = outputs, params.features
    return shapes


class Network:
    """Convolutions on images, then dense layers, each with a ReLU. The head is linear.

    In bfloat16 the layers before the head work on a rounded copy of the weights, which `refresh`
    must bring up to date after any change.
    """

    def __init__(
        self, params: DeepParams, shape: tuple[int, ...], outputs: int, device: torch.device
    ) -> None:
        self._shapes = _weight_shapes(params, shape, outputs)
        self._params = params
        self._dtype: torch.dtype = getattr(torch, params.precision)
        strides = [stride for _, _, stride in convolutions(shape)]
        # Small images are grids of flags, such as MinAtar's, and are taken as they are.
        self._is_picture = len(strides) > 1

        self._spans, size = {}, 0
        for name, weight in self._shapes.items():
            for part, dimensions in (("weight", weight), ("bias", weight[:1])):
                self._spans[f"{name}.{part}"] = size, dimensions
                size += -(-prod(dimensions) // _ALIGNMENT) * _ALIGNMENT
        self.weights = torch.zeros(size, device=device)
        self.gradient = torch.zeros(size, device=device)
        self.tensors = self.named(self.weights)
        """Views of `weights` by name, and BatchNorm's running statistics."""
        torso = self._spans["head.weight"][0] if outputs else size
        self._exact_torso = self.weights[:torso], self.gradient[:torso]
        self._torso = [tensor.to(self._dtype) for tensor in self._exact_torso]

        self._layers: list[tuple[Layer, bool]] = []
        for name in self._shapes:
            if name == "head":
                self.head = Dense(*self._affines(name, self.weights, self.gradient))
                continue
            own, gradients = self._affines(name, *self._torso)
            layer: Layer
            if name.startswith("conv"):
                layer = Convolution(own, gradients, strides.pop(0))
            elif name.startswith("dense"):
                layer = Dense(own, gradients)
            else:
                # The ReLU moves behind the normalisation.
                self._layers[-1] = self._layers[-1][0], False
                layer = self._normalisation(name, own, gradients)
            self._layers.append((layer, True))
        self._tape: list[Tensor] = []

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views by name of a tensor that is laid out like `weights`."""
        return {name: self._view(flat, name) for name in self._spans}

    def randomise(self, rng: np.random.Generator) -> None:
        for index, (name, shape) in enumerate(self._shapes.items()):
            weight, bias = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
            if len(shape) == 1:
                weight.fill_(1)
                continue
            if self._params.initial_weights == "small_normal":
                weight.copy_(torch.from_numpy(rng.normal(0, 0.02, shape)))
                continue
            bound = 1 / sqrt(prod(shape[1:]))
            normal = index == 0 and self._params.initial_weights == "normal"
            values = rng.standard_normal(shape) if normal else rng.uniform(-bound, bound, shape)
            weight.copy_(torch.from_numpy(values))
            bias.copy_(torch.from_numpy(rng.uniform(-bound, bound, shape[0])))
        self.refresh()

    def copy_from(self, other: "Network") -> None:
        torch._foreach_copy_(list(self.tensors.values()), list(other.tensors.values()))
        self.refresh()

    def refresh(self) -> None:
        if self._dtype != torch.float32:
            self._torso[0].copy_(self._exact_torso[0])

    def inputs(self, observations: Tensor) -> Tensor:
        """What the first layer takes: real numbers, with an image's channels last in memory."""
        if observations.ndim == 2:
            # Always a copy: the alignment of a borrowed array could change how sums round.
            return observations.to(self._dtype, copy=True)
        if observations.is_cpu and self._is_picture:
            # Three times as fast as leaving it to the conversion.
            observations = torch.stack(observations.unbind(1), dim=3).permute(0, 3, 1, 2)
        images = observations.to(self._dtype, copy=True, memory_format=torch.channels_last)
        if self._is_picture and observations.dtype == torch.uint8:
            images.mul_(1 / 255)
        return images

    def features(self, x: Tensor, *, training: bool = False) -> Tensor:
        """φ(x), as [batch, features] in float32. Only BatchNorm differs in `training`."""
        for layer, relu in self._layers:
            x = layer.in_training(x) if training else layer(x)
            if relu:
                x.relu_()
        return x.float()

    def __call__(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))

    def trace(self, x: Tensor) -> Tensor:
        """The features of a batch to learn from. `backward` follows."""
        self._tape = [x]
        for layer, relu in self._layers:
            x = layer.trace(x).relu_() if relu else layer.trace(x)
            self._tape.append(x)
        return x.float()

    def backward(self, slopes: Tensor) -> None:
        """Set `gradient`, apart from the head's, from the loss's slopes at the traced features.

        Both the slopes and the features are overwritten.
        """
        rounded = self._dtype != torch.float32
        if rounded:
            slopes = slopes.to(self._dtype)
        outputs = self._tape.pop()
        for layer, relu in reversed(self._layers):
            if relu:
                slopes.mul_(outputs.sign_())
            outputs = self._tape.pop()
            slopes = layer.backward(outputs, slopes, first=not self._tape)
        if rounded:
            self._exact_torso[1].copy_(self._torso[1])

    def _view(self, flat: Tensor, name: str) -> Tensor:
        start, shape = self._spans[name]
        return flat[start : start + prod(shape)].view(shape)

    def _affines(self, name: str, *flats: Tensor) -> list[Affine]:
        return [
            Affine(self._view(flat, f"{name}.weight"), self._view(flat, f"{name}.bias"))
            for flat in flats
        ]

    def _normalisation(self, name: str, own: Affine, gradients: Affine) -> Layer:
        if name == "layer_norm":
            return LayerNorm(own, gradients)
        mean = self.tensors[f"{name}.mean"] = self.weights.new_zeros(own.bias.shape)
        variance = self.tensors[f"{name}.variance"] = self.weights.new_ones(own.bias.shape)
        return BatchNorm(own, gradients, mean, variance, self._params.batch_norm_rate)

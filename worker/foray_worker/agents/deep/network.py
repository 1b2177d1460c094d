"""The feature network and its linear head, as functions of a dictionary of tensors.

Plain tensors cost less per call than modules, which is most of the time on a small task, and are
already the form that a checkpoint takes.
"""

from math import prod, sqrt
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foray.catalog.algorithms.deep import convolutions, layer_sizes
from foray.catalog.algorithms.deep_params import DeepParams

# Smaller images are grids of flags, such as MinAtar's, and are taken as they are.
_LEAST_PICTURE_LAYERS = 2


class Network:
    """Convolutions on images, then dense layers, each followed by a ReLU.

    Kernels are stored as [out, height, width, in], and dense weights as [out, in].
    """

    def __init__(self, params: DeepParams, shape: tuple[int, ...], tensors: dict[str, Tensor]):
        self.tensors = tensors
        self._params = params
        self._shape = shape
        self._strides = [stride for _, _, stride in convolutions(shape)]
        self._dense = [
            (tensors[f"dense{i}.weight"], tensors[f"dense{i}.bias"])
            for i in range(params.hidden_layers)
        ]

    @classmethod
    def create(
        cls,
        params: DeepParams,
        shape: tuple[int, ...],
        outputs: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> Self:
        """A random network for observations of `shape`. With no `outputs` it has no head."""
        shapes: dict[str, tuple[int, ...]] = {}
        norms: dict[str, int] = {}
        inputs = shape[0]
        for i, (channels, kernel, _) in enumerate(convolutions(shape)):
            shapes[f"conv{i}"], inputs = (channels, kernel, kernel, inputs), channels
            if params.normalisation == "batch":
                norms[f"norm{i}"] = channels
        inputs = layer_sizes(shape)[-1]
        for i in range(params.hidden_layers):
            shapes[f"dense{i}"], inputs = (params.features, inputs), params.features
        if params.normalisation == "layer":
            norms["norm"] = params.features
        if outputs:
            shapes["head"] = outputs, params.features

        arrays = {}
        for name, size in shapes.items():
            bound = 1 / sqrt(prod(size[1:]))
            normal = not arrays and params.initial_weights == "normal"
            weight = rng.standard_normal(size) if normal else rng.uniform(-bound, bound, size)
            arrays[f"{name}.weight"] = weight
            arrays[f"{name}.bias"] = rng.uniform(-bound, bound, size[0])
        for name, width in norms.items():
            arrays |= {f"{name}.weight": np.ones(width), f"{name}.bias": np.zeros(width)}
            if params.normalisation == "batch":
                arrays |= {f"{name}.mean": np.zeros(width), f"{name}.variance": np.ones(width)}
        tensors = {
            name: torch.tensor(array, dtype=torch.float32, device=device)
            for name, array in arrays.items()
        }
        return cls(params, shape, tensors)

    def clone(self) -> Self:
        tensors = {name: tensor.clone() for name, tensor in self.tensors.items()}
        return type(self)(self._params, self._shape, tensors)

    def tracked(self) -> Self:
        """The same memory, seen by autograd. Passes that need no gradient then record nothing."""
        tensors = {
            name: tensor.detach().requires_grad_(name.endswith(("weight", "bias")))
            for name, tensor in self.tensors.items()
        }
        return type(self)(self._params, self._shape, tensors)

    def copy_from(self, other: Self) -> None:
        torch._foreach_copy_(list(self.tensors.values()), list(other.tensors.values()))

    def inputs(self, observations: Tensor) -> Tensor:
        """What the first layer takes: float32, with an image's channels last in memory."""
        if not self._strides:
            # Always a copy: the alignment of a borrowed array could change how sums round.
            return observations.to(torch.float32, copy=True)
        if observations.is_cpu:
            # Three times as fast as converting to channels_last.
            observations = torch.stack(observations.unbind(1), dim=3).permute(0, 3, 1, 2)
        images = observations.to(torch.float32, memory_format=torch.channels_last)
        is_picture = len(self._strides) >= _LEAST_PICTURE_LAYERS
        return images.mul_(1 / 255) if is_picture and observations.dtype == torch.uint8 else images

    def features(self, inputs: Tensor) -> Tensor:
        """φ(x), as [batch, features]."""
        x = self._convolve(inputs) if self._strides else inputs
        for weight, bias in self._dense[:-1]:
            x = functional.linear(x, weight, bias).relu_()
        x = functional.linear(x, *self._dense[-1])
        if self._params.normalisation == "layer":
            x = torch.layer_norm(
                x, x.shape[1:], self.tensors["norm.weight"], self.tensors["norm.bias"]
            )
        return x.relu_()

    def head(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.tensors["head.weight"], self.tensors["head.bias"])

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))

    def _convolve(self, x: Tensor) -> Tensor:
        tensors = self.tensors
        for i, stride in enumerate(self._strides):
            kernel = tensors[f"conv{i}.weight"].permute(0, 3, 1, 2)
            x = functional.conv2d(x, kernel, tensors[f"conv{i}.bias"], stride)
            if self._params.normalisation == "batch":
                mean, variance, weight, bias = (
                    tensors[f"norm{i}.{part}"] for part in ("mean", "variance", "weight", "bias")
                )
                # Only the pass that learns uses the batch's statistics, and updates the averages.
                x = functional.batch_norm(x, mean, variance, weight, bias, weight.requires_grad)
            x = x.relu_()
        return x.permute(0, 2, 3, 1).flatten(1)

"""Choosing a device, moving data to it, and replaying work on a GPU as a CUDA graph."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foray_worker.devices import matching_devices

logger = logging.getLogger(__name__)

# cuDNN and cuBLAS set themselves up on first use, which cannot happen during a capture.
_EAGER_CALLS = 3


def choose_device(name: str) -> torch.device:
    """The device called ``auto``, ``cpu``, ``cuda`` or ``cuda:N``."""
    gpu_count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    device = torch.device(matching_devices(name, gpu_count)[0])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """`array` on `device`, without waiting for it. On the CPU the two share memory."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def overwrite(tensor: Tensor, array: NDArray[Any]) -> None:
    """Copy `array` into `tensor` without waiting for a GPU. The array may be reused at once."""
    source = torch.from_numpy(array)
    tensor.copy_(source.pin_memory() if tensor.is_cuda else source, non_blocking=True)


def download(tensor: Tensor) -> NDArray[Any]:
    """A copy of `tensor` that later training does not change."""
    return np.array(tensor.numpy(force=True), order="C")


class Graphed:
    """Calls `function` on arrays of fixed shapes; on a GPU, by replaying one CUDA graph.

    The function must not wait for the device, and other tensors that it uses must only ever be
    changed in place. Its result is valid until the next call.
    """

    def __init__(self, function: Callable[..., Tensor], device: torch.device) -> None:
        self._function = function
        self._device = device
        self._on_cpu = device.type == "cpu"
        self._calls = 0
        self._inputs: list[Tensor] = []
        self._captured: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    @property
    def captured(self) -> bool:
        return self._captured is not None

    def __call__(self, *arrays: NDArray[Any]) -> Tensor:
        if self._on_cpu:
            with torch.inference_mode():
                return self._function(*map(torch.from_numpy, arrays))
        if self._inputs:
            for tensor, array in zip(self._inputs, arrays, strict=True):
                overwrite(tensor, array)
        else:
            self._inputs = [upload(array, self._device) for array in arrays]
        if self._calls == _EAGER_CALLS:
            self._capture()
        self._calls += 1
        if self._captured is None:
            return self._function(*self._inputs)
        graph, result = self._captured
        graph.replay()  # type: ignore[no-untyped-call,unused-ignore]
        return result

    def _capture(self) -> None:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph):
                result = self._function(*self._inputs)
        except RuntimeError as error:
            # A capture that fails leaves its own stream current.
            torch.cuda.set_stream(stream)
            logger.warning("CUDA graph capture failed, so this run is slower: %s", error)
        else:
            self._captured = graph, result

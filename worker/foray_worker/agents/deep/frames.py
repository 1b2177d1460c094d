"""The ring of frames that a replay's transitions point into."""

import logging
import zlib
from math import prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foray_worker.agents.deep.device import overwrite

logger = logging.getLogger(__name__)

# Other runs may share the GPU.
_SHARE_OF_FREE_MEMORY = 0.5


class Frames:
    """The latest `capacity` frames. The n-th frame ever written lies in slot n % capacity.

    Slot `capacity` is always blank. On a GPU with room, `mirror` holds a copy of every slot.
    """

    def __init__(
        self,
        capacity: int,
        shape: tuple[int, ...],
        dtype: str,
        *,
        compress: bool,
        device: torch.device,
    ) -> None:
        self.capacity = capacity
        self.shape = shape
        self.written = 0
        self.mirror: torch.Tensor | None = None
        self._dtype = np.dtype(dtype)
        self._compress = compress
        self._slots: NDArray[Any]
        if compress:
            blank = zlib.compress(np.zeros(shape, dtype).data)
            self._slots = np.full(capacity + 1, None)
            self._slots[capacity] = blank
        else:
            self._slots = np.zeros((capacity + 1, *shape), dtype)
        if device.type == "cuda":
            size = capacity * prod(shape) * self._dtype.itemsize
            if size < _SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]:
                kind = getattr(torch, dtype)
                self.mirror = torch.zeros((capacity + 1, *shape), dtype=kind, device=device)
            else:
                logger.info("The replay's %.1f GB stay in host memory", size / 1e9)

    def append(self, frames: NDArray[Any]) -> list[int]:
        """Write frames over the oldest ones, and return their slots."""
        start = self.written % self.capacity
        stop = start + len(frames)
        if stop > self.capacity:
            room = self.capacity - start
            return self.append(frames[:room]) + self.append(frames[room:])
        frames = np.asarray(frames, self._dtype)
        if self._compress:
            for slot, frame in enumerate(frames, start):
                self._slots[slot] = zlib.compress(frame.tobytes(), 1)
        else:
            self._slots[start:stop] = frames
        if self.mirror is not None:
            overwrite(self.mirror[start:stop], frames)
        self.written += len(frames)
        return list(range(start, stop))

    def take(self, slots: NDArray[Any]) -> NDArray[Any]:
        """A copy of the frames in `slots`, as [*slots.shape, *frame]."""
        taken = self._slots.take(slots, axis=0)
        if not self._compress:
            return taken
        joined = bytearray().join(map(zlib.decompress, taken.flat))
        return np.frombuffer(joined, self._dtype).reshape(*slots.shape, *self.shape)

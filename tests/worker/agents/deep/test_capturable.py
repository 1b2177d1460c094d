"""What a CUDA graph needs of the agents, checked where there is no GPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.support.deep import ALGORITHMS, GRID, make_agent, play

OWN = {
    "bdqn": {"sample_period": 8, "posterior_period": 20},
    "bootstrapped_dqn": {"prior_scale": 1},
    "ddqn": {"epsilon_steps": 10},
}


class Replayed(TorchDispatchMode):
    """Like a graph: runs Python once, then only repeats its kernels, on the same memory."""

    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        assert isinstance(result, torch.Tensor | tuple | list | None), "a value reached the host"
        self.calls.append((operation, args, kwargs or {}, result))
        return result

    def __call__(self, *arrays):
        if not self.calls:
            self.inputs = [torch.tensor(array) for array in arrays]
            with self:
                self.result = self.function(*self.inputs)
            return self.result
        for tensor, array in zip(self.inputs, arrays, strict=True):
            tensor.copy_(torch.tensor(array))
        for operation, args, kwargs, result in self.calls:
            fresh = operation(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        return self.result


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_replaying_the_kernels_on_a_mirrored_replay_gives_the_same_run(algorithm, optimizer):
    params = {"optimizer": optimizer, "max_gradient_norm": 0.1, "normalisation": "layer"}
    plain, replayed = (
        make_agent(algorithm, GRID, streams=2, replay_size=40, **params, **OWN.get(algorithm, {}))
        for _ in range(2)
    )
    replayed.replay.frames.mirror = torch.zeros((41, 3, 6, 5), dtype=torch.uint8)
    replayed._update = Replayed(replayed._gradient_step)
    replayed._evaluate = Replayed(replayed._acting_values)
    for agent in (plain, replayed):
        play(agent, 70)
    np.testing.assert_equal(replayed.snapshot().arrays, plain.snapshot().arrays)
    assert replayed.context.recorder.metrics == plain.context.recorder.metrics

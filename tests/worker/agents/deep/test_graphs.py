"""The GPU's fast paths against eager calls and against the CPU."""

import numpy as np
import pytest
import torch

from foray_worker.agents.deep import device, frames
from tests.support.deep import ALGORITHMS, PICTURE, make_agent, needs_cuda, play, relative_error

pytestmark = needs_cuda


@pytest.mark.parametrize("on_device", [True, False])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_graphs_train_as_eager_calls_and_the_cpu_do(algorithm, on_device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(frames, "_SHARE_OF_FREE_MEMORY", 0.5 if on_device else 0)

    def trained(where):
        agent = make_agent(algorithm, PICTURE, device=where, streams=4, optimizer_epsilon=1e-2)
        start = agent.online.weights.clone()
        play(agent, 64)
        return agent, agent.online.weights - start

    graphed, change = trained("cuda")
    assert graphed._update.captured
    assert relative_error(change, trained("cpu")[1]) < 1e-2
    monkeypatch.setattr(device, "_EAGER_CALLS", -1)
    eager, eager_change = trained("cuda")
    assert not eager._update.captured
    assert relative_error(change, eager_change) < 1e-3


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_update_never_waits_for_the_gpu(algorithm):
    agent = make_agent(algorithm, PICTURE, device="cuda", max_gradient_norm=1.0)
    play(agent, 40)
    torch.cuda.set_sync_debug_mode("error")
    try:
        agent.learn()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert agent.snapshot().arrays["optimizer.count"] == 9


def test_a_failed_capture_is_logged_and_the_work_goes_on_eagerly(caplog):
    total = torch.zeros(1, device="cuda")
    graphed = device.Graphed(lambda x: total.add_(x.item()), total.device)
    totals = [graphed(np.array([float(x)])).item() for x in range(6)]
    assert totals == [0, 1, 3, 6, 10, 15]
    assert not graphed.captured
    assert caplog.text.count("CUDA graph capture failed") == 1

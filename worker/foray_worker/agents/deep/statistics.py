"""What BDQN reports about its posterior."""

import numpy as np
import torch
from torch import Tensor

from foray.records import Integers
from foray_worker.agents.deep import posterior

OVERRULE_DRAWS = 16


def summarise(
    mean: Tensor, factor: Tensor, counts: Integers, probes: Tensor, noise: Tensor
) -> dict[str, float]:
    """Statistics by name, given the probe states' [n, d] features and [actions, d, k] noise."""
    deviations = posterior.deviations(factor, probes).mean(dim=0)
    values = mean @ probes.T
    drawn = values[:, :, None] + probes @ noise
    overruled = drawn.argmax(dim=0) != values.argmax(dim=0)[:, None]
    per_action = {
        "trace": posterior.covariance_traces(factor),
        "log_det": posterior.covariance_log_dets(factor),
        "mean_norm": torch.linalg.vector_norm(mean, dim=1),
        "count": counts.astype(np.float64),
        "deviation": deviations,
    }
    return {
        "deviation": deviations.mean().item(),
        "overrule_share": overruled.double().mean().item(),
        **{
            f"{name}/{action}": value
            for name, series in per_action.items()
            for action, value in enumerate(series.tolist())
        },
    }

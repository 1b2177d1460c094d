"""Bayesian linear regression, one for each action (BDQN, Eq. 3). All of it is in float64.

The precision P = ΦᵀΦ / noise_variance + I / prior_variance is held as its Cholesky factor L,
[actions, d, d], with P = LLᵀ.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Steps(NamedTuple):
    """Transitions that took one action, as features."""

    features: Tensor
    """[n, d]"""
    next_features: Tensor
    """[n, d]"""
    rewards: Tensor
    """[n, 1]"""
    discounts: Tensor
    """[n, 1]"""
    counts: Tensor
    """[n, 1], how often each occurred."""


def factorise(gram: Tensor, prior_variance: float, noise_variance: float) -> Tensor | None:
    """L, from each action's ΦᵀΦ, or None if rounding or overflow leaves P without one."""
    precision = gram / noise_variance
    precision.diagonal(dim1=1, dim2=2).add_(1 / prior_variance)
    factor, failures = torch.linalg.cholesky_ex(precision)
    return None if failures.any() or not factor.isfinite().all() else factor


def solve_mean(factor: Tensor, moments: Tensor, noise_variance: float) -> Tensor:
    """P⁻¹Φᵀy / noise_variance, from `moments` Φᵀy, [actions, d, k] for k sets of targets."""
    return correlate(factor, _whiten(factor, moments / noise_variance))


def correlate(factor: Tensor, normals: Tensor) -> Tensor:
    """L⁻ᵀz, whose columns are draws from N(0, P⁻¹) if z, [actions, d, k], is standard normal."""
    draws: Tensor = torch.linalg.solve_triangular(factor.mT, normals, upper=True)
    return draws


def deviations(factor: Tensor, features: Tensor) -> Tensor:
    """√(φᵀP⁻¹φ), as [n, actions], for [n, d] features (A.9)."""
    return _whiten(factor, features.T).square().sum(dim=1).sqrt().T


def predict(mean: Tensor, factor: Tensor, features: Tensor) -> tuple[float, float]:
    """The mean and the deviation of one action in one state, in as few kernels as will do."""
    whitened = _whiten(factor, features.double().unsqueeze(1))
    return mean.dot(features).item(), torch.linalg.vector_norm(whitened).item()


def covariance_traces(factor: Tensor) -> Tensor:
    identity = torch.eye(factor.shape[1], dtype=factor.dtype, device=factor.device)
    return _whiten(factor, identity).square().sum(dim=(1, 2))


def covariance_log_dets(factor: Tensor) -> Tensor:
    return -2 * factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)


def covariance_eigenvalues(factor: Tensor) -> Tensor:
    """[actions, d], largest first."""
    precisions: Tensor = torch.linalg.eigvalsh(factor @ factor.mT)
    return precisions.reciprocal()


def iterate_values(
    factor: Tensor,
    data: Sequence[Sequence[Steps]],
    start: Tensor,
    noise: Tensor,
    noise_variance: float,
    sweeps: int,
) -> Tensor:
    """Randomised least-squares value iteration (Osband et al., 2016), on each action's `data`.

    Each of the k columns of `noise`, [actions, d, k], gives one head. It is added before every
    backup, which is how uncertainty travels back along a path.
    """
    actions, size, columns = noise.shape
    heads = start[:, :, None] + noise
    for _ in range(sweeps):
        moments = torch.zeros_like(noise)
        stacked = heads.transpose(0, 1).reshape(size, actions * columns)
        for action, parts in enumerate(data):
            for steps in parts:
                best = (steps.next_features @ stacked).view(-1, actions, columns).amax(dim=1)
                targets = torch.addcmul(steps.rewards, steps.discounts, best)
                moments[action].addmm_(steps.features.T, targets * steps.counts)
        heads = solve_mean(factor, moments, noise_variance) + noise
    return heads


def _whiten(factor: Tensor, columns: Tensor) -> Tensor:
    whitened: Tensor = torch.linalg.solve_triangular(factor, columns, upper=False)
    return whitened

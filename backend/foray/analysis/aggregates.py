"""Statistics across tasks, from Agarwal et al. (2021), "Deep RL at the Edge of the Statistical
Precipice".

Each takes one `Sample` per task and gives [1 + resamples] values, which makes the bootstrap
stratified. Every task weighs the same, however many seeds it has.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from foray.analysis.bootstrap import Sample
from foray.records import Floats

_SIDES: tuple[Literal["left", "right"], ...] = "left", "right"


def _pooled(tasks: Sequence[Sample]) -> tuple[Floats, Floats]:
    """All runs' values, and their weights in each resample, which sum to 1."""
    weights = np.hstack([task.counts / (len(task) * len(tasks)) for task in tasks])
    return np.concatenate([task.values for task in tasks]), weights


def mean(tasks: Sequence[Sample]) -> Floats:
    result: Floats = np.mean([task.means() for task in tasks], axis=0)
    return result


def median(tasks: Sequence[Sample]) -> Floats:
    result: Floats = np.median([task.means() for task in tasks], axis=0)
    return result


def interquartile_mean(tasks: Sequence[Sample]) -> Floats:
    """The mean of the middle half of all runs. As in rliable, each cut is rounded down to runs."""
    values, weights = _pooled(tasks)
    cut = len(values) // 4 / len(values)
    by_run = np.ascontiguousarray(weights.T)

    def middle(column: Floats) -> Floats:
        order = column.argsort()
        # Summed by parts: the weight above each run, within the cuts, times the rise to the next.
        above = (1 - cut) - by_run[order[:-1]].cumsum(axis=0).clip(cut, 1 - cut)
        result: Floats = column[order[0]] + np.diff(column[order]) @ above / (1 - 2 * cut)
        return result

    return middle(values) if values.ndim == 1 else np.column_stack([*map(middle, values.T)])


def optimality_gap(tasks: Sequence[Sample]) -> Floats:
    """The mean shortfall below a normalised score of 1."""
    values, weights = _pooled(tasks)
    return weights @ np.maximum(1 - values, 0)


def performance_profile(tasks: Sequence[Sample], thresholds: Floats) -> Floats:
    """The share of runs above each threshold, [1 + resamples, thresholds]."""
    values, weights = _pooled(tasks)
    return np.minimum(weights @ (values[:, None] > thresholds), 1.0)


def probability_of_improvement(tasks: Sequence[Sample], others: Sequence[Sample]) -> Floats:
    """The chance that a run beats one of `others` on a task picked at random. A tie counts half."""
    chances = []
    for ours, theirs in zip(tasks, others, strict=True):
        beaten = np.pad(theirs.counts, ((0, 0), (1, 0))).cumsum(axis=1)
        below, up_to = (theirs.values.searchsorted(ours.values, side) for side in _SIDES)
        wins = (ours.counts * (beaten[:, below] + beaten[:, up_to])).sum(axis=1) / 2
        chances.append(wins / (len(ours) * len(theirs)))
    result: Floats = np.mean(chances, axis=0)
    return result

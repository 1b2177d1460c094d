"""95% intervals over seeds: for a mean, a ratio of two means, and a probability of improvement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from foray.analysis import Band
from foray.analysis.curves import quietly
from foray.records import Floats

NORMAL_QUANTILE = float(ndtri(0.975))


class Interval(NamedTuple):
    """Arrays of one shape. NaN marks what is unknown."""

    value: Floats
    low: Floats
    high: Floats


@quietly
def mean_and_band(values: Floats, band: Band = "ci") -> Interval:
    """The mean of the finite values of [seeds, ...]. One seed gives no band."""
    finite = np.isfinite(values)
    count = finite.sum(axis=0)
    mean = np.where(finite, values, 0).sum(axis=0) / count
    if band == "minmax":
        low = values.min(axis=0, where=finite, initial=np.inf)
        high = values.max(axis=0, where=finite, initial=-np.inf)
    else:
        half = np.sqrt(np.where(finite, (values - mean) ** 2, 0).sum(axis=0) / (count - 1))
        if band == "ci":
            counts = np.arange(len(values) + 1)
            half = half * (stdtrit(counts - 1, 0.975) / np.sqrt(counts))[count]
        low, high = mean - half, mean + half
    shown = (count > 1) & (band != "none")
    return Interval(mean, np.where(shown, low, np.nan), np.where(shown, high, np.nan))


@quietly
def ratio_interval(top: Floats, bottom: Floats) -> Interval:
    """The ratio of the means of two groups, each [seeds, ...], by Welch's t on its logarithm.

    There is no interval unless each group has two seeds and a positive mean.
    """
    value = top.mean(axis=0) / bottom.mean(axis=0)
    if min(len(top), len(bottom)) < 2:
        return Interval(value, value * np.nan, value * np.nan)
    groups = top, bottom
    variances = np.array([g.var(axis=0, ddof=1) / (len(g) * g.mean(axis=0) ** 2) for g in groups])
    half = half_width(variances, [len(group) for group in groups])
    half = np.where((top.mean(axis=0) > 0) & (bottom.mean(axis=0) > 0), half, np.nan)
    return Interval(value, value * np.exp(-half), value * np.exp(half))


def improvement_interval(chance: float, ours: Sequence[int], theirs: Sequence[int]) -> Interval:
    """For a mean over tasks of Mann and Whitney's statistic, given each side's seeds on each task.

    It holds every true chance from which the measured one is no surprise (Newcombe, 2006, method
    5). Unlike a bootstrap's, it keeps a width when every run of one side beats the other's.
    """
    m, n = np.array([ours, theirs], np.float64)
    true = np.union1d(np.linspace(0, 1, 10_001), [chance])
    overlap = (1 - true) / (2 - true) + true / (1 + true)
    pairs = (1 / (m * n)).sum() + (((m + n) / 2 - 1) / (m * n)).sum() * overlap
    variance = true * (1 - true) * pairs / len(ours) ** 2
    fits = true[(true - chance) ** 2 <= NORMAL_QUANTILE**2 * variance]
    ends = fits[[0, -1]] if min(*ours, *theirs) > 1 else [np.nan] * 2
    return Interval(*map(np.asarray, (chance, *ends)))


@quietly
def half_width(variances: Floats, seeds: Sequence[int]) -> Floats:
    """For a sum of independent parts, whose `variances` [parts, ...] come from so many seeds each.

    The degrees of freedom are Welch and Satterthwaite's.
    """
    total = variances.sum(axis=0)
    freedom = 1 / np.tensordot(1 / (np.array(seeds) - 1), (variances / total) ** 2, 1)
    return np.where(total == 0, 0.0, stdtrit(freedom, 0.975) * np.sqrt(total))

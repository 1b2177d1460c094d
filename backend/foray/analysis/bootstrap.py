"""The bootstrap over seeds, and 95% intervals for what is worked out across tasks.

`draws` are a statistic's values [1 + resamples, ...], of which the first is the estimate. A sample
with one seed leaves no interval. benchmarks/coverage.py measures how often each covers the truth.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from foray.analysis.curves import quietly
from foray.analysis.intervals import NORMAL_QUANTILE, Interval, half_width
from foray.records import Floats

RESAMPLES = 2_000


@dataclass(frozen=True, slots=True)
class Sample:
    """One group's seeds, and how often each bootstrap resample draws each."""

    values: Floats
    """[seeds], or [seeds, points], in rising order of the last point."""
    counts: Floats
    """[1 + resamples, seeds]. The first row takes each seed once, and so gives the estimate."""

    @classmethod
    def of(cls, values: Floats, name: str, resamples: int = RESAMPLES) -> Self:
        """`name` fixes the draws, so neither other groups nor the seeds' order change them."""
        seeds = len(values)
        generator = np.random.default_rng(zlib.crc32(name.encode()))
        drawn = generator.integers(seeds, size=(1 + resamples, seeds))
        drawn[0] = np.arange(seeds)
        drawn += seeds * np.arange(1 + resamples)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        return cls(values, counts.astype(np.float64)).over(values)

    def over(self, values: Floats) -> Self:
        """The same draws, of other values of these seeds."""
        order = values.reshape(len(values), -1)[:, -1].argsort(kind="stable")
        return type(self)(values[order], self.counts)

    def __len__(self) -> int:
        return len(self.values)

    @quietly
    def means(self) -> Floats:
        """[1 + resamples, ...]"""
        return self.counts @ self.values / len(self)


def percentile_interval(draws: Floats, samples: Sequence[Sample]) -> Interval:
    """The plain percentile bootstrap, as in rliable. With few seeds it is too narrow."""
    if _lone(samples):
        return _bare(draws)
    ordered = np.sort(draws[1:], axis=0)
    tail = len(ordered) // 40
    return Interval(draws[0], ordered[tail], ordered[-1 - tail])


@quietly
def student_interval(draws: Floats, samples: Sequence[Sample]) -> Interval:
    """The bootstrap's standard error, times √(n/(n−1)) and Student's quantile."""
    if _lone(samples):
        return _bare(draws)
    half = half_width(_variances(draws, samples), [*map(len, samples)])
    return Interval(draws[0], draws[0] - half, draws[0] + half)


@quietly
def share_interval(draws: Floats, samples: Sequence[Sample]) -> Interval:
    """As `student_interval`, for a share of all runs.

    A few runs often all fall on one side, and the bootstrap then sees no spread. So the variance
    also holds that of one run changing sides.
    """
    value, _, high = student_interval(draws, samples)
    half = np.hypot(high - value, NORMAL_QUANTILE / sum(map(len, samples)))
    return Interval(value, np.maximum(value - half, 0), np.minimum(value + half, 1))


def _variances(draws: Floats, samples: Sequence[Sample]) -> Floats:
    """[samples, ...]: the part of the variance that each sample causes, without its bias.

    The parts are in proportion to how much the statistic moves with each seed's count, as in the
    infinitesimal jackknife (Efron, 2014).
    """
    centred = draws[1:] - draws[1:].mean(axis=0)
    pulls = np.array([np.square(sample.counts[1:].T @ centred).sum(axis=0) for sample in samples])
    shares = np.where(pulls.any(axis=0), pulls / pulls.sum(axis=0), 0)
    seeds = np.array([*map(len, samples)])
    unbiased: Floats = (shares.T * seeds / (seeds - 1)).T * (centred**2).mean(axis=0)
    return unbiased


def _lone(samples: Sequence[Sample]) -> bool:
    return any(len(sample) < 2 for sample in samples)


def _bare(draws: Floats) -> Interval:
    return Interval(draws[0], draws[0] * np.nan, draws[0] * np.nan)


@quietly
def ratio(top: Floats, bottom: Floats | float) -> Floats:
    """Infinite where the divisor is not positive, since no finite ratio bounds that resample."""
    return np.where(np.greater(bottom, 0), top / bottom, np.inf)

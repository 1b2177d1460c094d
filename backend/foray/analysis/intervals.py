"""95% intervals over seeds: Student's t, and the percentile bootstrap."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from foray.analysis import Band
from foray.analysis.curves import quietly
from foray.records import Floats

RESAMPLES = 2_000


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
            counts, which = np.unique(count, return_inverse=True)
            half = half * (stdtrit(counts - 1, 0.975) / np.sqrt(counts))[which]
        low, high = mean - half, mean + half
    shown = (count > 1) & (band != "none")
    return Interval(mean, np.where(shown, low, np.nan), np.where(shown, high, np.nan))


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
        order = np.argsort(values.reshape(len(values), -1)[:, -1], kind="stable")
        return type(self)(values[order], self.counts)

    def __len__(self) -> int:
        return len(self.values)

    @quietly
    def means(self) -> Floats:
        """[1 + resamples, ...]"""
        return self.counts @ self.values / len(self)


def percentile_interval(draws: Floats, *samples: Sample) -> Interval:
    """From a statistic of `samples`, [1 + resamples, ...]. A lone seed leaves no interval."""
    value = draws[0]
    if any(len(sample) < 2 for sample in samples):
        return Interval(value, value * np.nan, value * np.nan)
    ordered = np.sort(draws[1:], axis=0)
    tail = len(ordered) // 40
    return Interval(value, ordered[tail], ordered[-1 - tail])


@quietly
def ratio(top: Floats, bottom: Floats | float) -> Floats:
    """Infinite where the divisor is not positive, since no finite ratio bounds that resample."""
    return np.where(np.greater(bottom, 0), top / bottom, np.inf)

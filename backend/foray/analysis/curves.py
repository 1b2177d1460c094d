"""One run's curve: smoothing, values between points, and the area below."""

from dataclasses import dataclass

import numpy as np

from foray.records import Floats, Integers

# Metrics may hold NaN and infinities, which must spread to what they touch without a warning.
quietly = np.errstate(all="ignore")


@quietly
def trailing_mean(values: Floats, window: int, counts: Integers | None = None) -> Floats:
    """At each point, the mean of the last `window` values, or of all so far.

    With `counts`, each value stands for so many equal ones.
    """
    if counts is not None and (counts > 1).any():
        counts = np.minimum(counts, window)
        repeated: Floats = trailing_mean(values.repeat(counts), window)[counts.cumsum() - 1]
        return repeated
    count, window = len(values), min(window, len(values))
    if window <= 1:
        return values
    # Each window is the end of one chunk plus the start of the next. A difference of running
    # sums would let one huge or NaN value spoil every window after it.
    chunks = np.concatenate([values, np.zeros(-count % window)]).reshape(-1, window)
    sums = chunks.cumsum(axis=1)
    sums[1:, :-1] += chunks[:-1, :0:-1].cumsum(axis=1)[:, ::-1]
    means: Floats = sums.ravel()[:count] / np.minimum(np.arange(1, count + 1), window)
    return means


def one_per_step(steps: Integers, values: Floats) -> tuple[Integers, Floats]:
    """For steps that never fall: the position of each step's last value, and the step's mean."""
    starts = np.flatnonzero(np.diff(steps, prepend=-1))
    if len(starts) == len(steps):
        return starts, values
    counts = np.diff(starts, append=len(steps))
    # Sorted, so that not even the rounding depends on the order in which they came.
    sums = np.add.reduceat(values[np.lexsort((values, steps))], starts)
    return starts + counts - 1, sums / counts


@quietly
def exponential_mean(values: Floats, weight: float) -> Floats:
    """A debiased exponential average. Values that are not finite stay, and are passed over."""
    # Imported here because it takes half a second, and few requests smooth.
    from scipy.signal import lfilter

    finite = np.isfinite(values)
    sums = lfilter([1], [1, -weight], values[finite])
    smoothed = values.copy()
    smoothed[finite] = sums * (1 - weight) / (1 - weight ** np.arange(1, len(sums) + 1))
    return smoothed


def reaches(values: Floats, level: float) -> np.typing.NDArray[np.bool_]:
    """Whether each value is at least `level`, forgiving the rounding of a mean."""
    return values >= level - 1e-12 * abs(level)


@dataclass(frozen=True, slots=True)
class Polyline:
    """Straight lines through points whose `x` never falls.

    The first value holds back to 0, and nothing extends past the last point. Of several points
    at one `x`, the last gives the value there.
    """

    x: Floats
    y: Floats
    first_area: float | None = None
    """The area up to the first point, if this is a later part of a longer curve."""

    @quietly
    def at(self, where: Floats) -> Floats:
        """NaN past the last point."""
        after = self.x.searchsorted(where, "right")
        left, right = np.maximum(after - 1, 0), np.minimum(after, len(self.x) - 1)
        gone, width = where - self.x[left], self.x[right] - self.x[left]
        between = self.y[left] + (self.y[right] - self.y[left]) * (gone / width)
        values = np.where((gone > 0) & (width > 0), between, self.y[left])
        return np.where(where <= self.x[-1], values, np.nan)

    def up_to(self, end: float) -> "Polyline":
        if end >= self.x[-1]:
            return self
        last, before = np.array([end]), self.x < end
        return Polyline(np.append(self.x[before], last), np.append(self.y[before], self.at(last)))

    @quietly
    def running_area(self) -> Floats:
        """The area from 0 to each point."""
        first = self.x[0] * self.y[0] if self.first_area is None else self.first_area
        slices = np.diff(self.x) * (self.y[:-1] + self.y[1:]) / 2
        return np.concatenate([[first], slices]).cumsum()

    @quietly
    def area_to(self, where: Floats) -> Floats:
        left = np.maximum(self.x.searchsorted(where, "right") - 1, 0)
        rest = (where - self.x[left]) * (self.y[left] + self.at(where)) / 2
        return self.running_area()[left] + rest

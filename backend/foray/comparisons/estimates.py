"""Values with their intervals, as REST gives them."""

import math

import numpy as np

from foray.analysis.intervals import Interval, mean_and_band
from foray.comparisons.schemas import Estimate, Values
from foray.records import Floats


def over_seeds(values: Floats) -> Estimate | None:
    """A mean with Student's interval. Leaving out a seed that diverged would flatter it."""
    return estimate(mean_and_band(np.sort(values))) if np.isfinite(values).all() else None


def estimate(interval: Interval) -> Estimate | None:
    parts = (np.ravel(part)[0].item() for part in interval)
    value, low, high = (part if math.isfinite(part) else None for part in parts)
    if value is None:
        return None
    if low is None or high is None:
        return Estimate(value=value)
    return Estimate(value=value, low=low, high=high)


def json_values(values: Floats) -> Values:
    boxed = values.astype(object)
    boxed[~np.isfinite(values)] = None
    return list(boxed.tolist())

"""When a run counts as having learnt its task. Each gives a number of episodes, or None."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foray.records import Floats


def balances(returns: Floats) -> int | None:
    """CartPole: a mean of 400 over 100 episodes."""
    if len(returns) < 100:
        return None
    (met,) = (sliding_window_view(returns, 100).mean(axis=1) >= 400).nonzero()
    return int(met[0]) + 100 if len(met) else None


def dives(returns: Floats) -> int | None:
    """DeepSea, by bsuite's rule: fewer than 90% of the episodes so far missed the reward."""
    missed = np.cumsum(returns < 0.5)
    (met,) = (10 * missed < 9 * np.arange(1, len(returns) + 1)).nonzero()
    return int(met[0]) + 1 if len(met) else None

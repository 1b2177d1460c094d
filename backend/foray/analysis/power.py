"""How many seeds it takes to tell two agents apart."""

from bisect import bisect_left

import numpy as np
from scipy.special import nctdtr, stdtrit

from foray.records import Floats

POWER = 0.8
FEWEST, MOST = 3, 1_000


def seeds_needed(ours: Floats, theirs: Floats) -> int | None:
    """The seeds of each with which Welch's two-sided test at 5% succeeds four times in five.

    It takes the present difference and spreads as true (Colas et al., 2018). None if a group has
    one seed, or if it would take over `MOST`.
    """
    if min(len(ours), len(theirs)) < 2:
        return None
    gap = abs(ours.mean() - theirs.mean())
    variances = np.array([ours.var(ddof=1), theirs.var(ddof=1)])
    if not (gap > 0 and np.isfinite(variances).all()):
        return None
    if gap > 100 * np.sqrt(total := variances.sum()):
        return FEWEST

    def enough(seeds: int) -> bool:
        freedom = (seeds - 1) / ((variances / total) ** 2).sum()
        missed = nctdtr(freedom, gap * np.sqrt(seeds / total), stdtrit(freedom, 0.975))
        # Far out in its tail, the distribution function gives NaN for 0.
        return not missed > 1 - POWER

    needed = FEWEST + bisect_left(range(FEWEST, MOST + 1), True, key=enough)
    return needed if needed <= MOST else None

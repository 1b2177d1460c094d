"""What a smaller search would have found (Dodge et al., 2019; Tang et al., 2020)."""

import numpy as np

from foray.records import Floats


def expected_best(values: Floats) -> Floats:
    """For k from 1 to n, the mean over all subsets of k of the n values of their largest."""
    rising, n = np.sort(values), len(values)
    ranks = np.arange(n + 1)
    # For each rank, the chance that all k picks lie at or below it.
    all_within = np.ones(n + 1)

    means = np.empty(n)
    for picked in range(n):
        all_within = all_within * np.maximum(ranks - picked, 0) / (n - picked)
        means[picked] = np.diff(all_within) @ rising
    return means

"""When a run counts as having learnt CartPole. DeepSea's rule is that of training."""

from numpy.lib.stride_tricks import sliding_window_view

from foray.records import Floats


def balances(returns: Floats) -> int | None:
    """The episodes that it took to reach a mean of 400 over 100 of them, or None."""
    if len(returns) < 100:
        return None
    (met,) = (sliding_window_view(returns, 100).mean(axis=1) >= 400).nonzero()
    return int(met[0]) + 100 if len(met) else None

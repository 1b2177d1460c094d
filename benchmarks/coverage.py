"""How often the 95% intervals hold the true value, beside the percentile bootstrap of rliable.

    python -m benchmarks.coverage [normal lognormal two-peaked riverswim] [--trials 1000]

Each trial draws the seeds of an agent and a baseline on five tasks from two large pools, whose own
figures are the truth. A cell gives Foray's coverage, then the percentile bootstrap's in brackets.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.linear_runs import Runs, Setting, Trial
from foray.analysis import aggregates
from foray.analysis.bootstrap import (
    Sample,
    percentile_interval,
    ratio,
    share_interval,
    student_interval,
)
from foray.analysis.intervals import improvement_interval, mean_and_band, ratio_interval

SEEDS = (3, 5, 10)
LEVELS = np.linspace(0.5, 1.2, 5)
"""The baseline's mean normalised score on each task. The agent's is a fifth higher."""
POOL = 100_000
RIVERSWIM_POOL = 200


def simulated(noise):
    """`noise` draws factors with a mean of 1."""
    return lambda rng, cache: [gain * LEVELS * noise(rng, (POOL, 5)) for gain in (1.2, 1)]


def riverswim(rng, cache):
    """RLSPO against OPPO. The five tasks are their mean shares of the optimum in five stages."""
    trials = [Trial("RiverSwim", seed, episodes=250) for seed in range(RIVERSWIM_POOL)]
    found = (Runs(cache).results([Setting(name)], trials).shares for name in ("rlspo", "oppo"))
    return [shares.reshape(len(shares), 5, -1).mean(axis=2) for shares in found]


POOLS = {
    "normal": simulated(lambda rng, shape: rng.normal(1, 0.2, shape)),
    "lognormal": simulated(lambda rng, shape: rng.lognormal(-0.125, 0.5, shape)),
    # Three seeds in ten get stuck at a quarter of what the others reach.
    "two-peaked": simulated(
        lambda rng, shape: (
            np.where(rng.random(shape) < 0.3, 0.25, 1) * rng.normal(1, 0.1, shape) / 0.775
        )
    ),
    "riverswim": riverswim,
}


def figures(ours, theirs, threshold):
    """By name, each figure's bootstrap, the samples behind it, and Foray's interval."""
    both = [*ours, *theirs]
    ratios = np.array([ratio(a.means(), b.means()) for a, b in zip(ours, theirs, strict=True)])
    chance = aggregates.probability_of_improvement(ours, theirs)
    share = aggregates.performance_profile(ours, np.array([threshold]))[:, 0]
    seeds = [len(sample) for sample in ours]
    logarithm = np.log(ratios).mean(axis=0)
    top, bottom = ours[2], theirs[2]
    across = {
        "IQM": (aggregates.interquartile_mean(ours), ours),
        "mean": (aggregates.mean(ours), ours),
        "median": (aggregates.median(ours), ours),
        "optimality gap": (aggregates.optimality_gap(ours), ours),
        "mean AuPPr": (ratios.mean(axis=0), both),
        "median AuPPr": (np.median(ratios, axis=0), both),
    }
    return {
        "score, or its ratio to human": (top.means(), [top], mean_and_band(top.values)),
        "AuPPr on a task": (ratios[2], [top, bottom], ratio_interval(top.values, bottom.values)),
        **{name: (*parts, student_interval(*parts)) for name, parts in across.items()},
        "geometric mean AuPPr": (
            np.exp(logarithm),
            both,
            np.exp(student_interval(logarithm, both)),
        ),
        "probability of improvement": (chance, both, improvement_interval(chance[0], seeds, seeds)),
        "performance profile": (share, ours, share_interval(share, ours)),
    }


def measure(pools, trials, rng):
    """By figure and number of seeds: the share of trials that each method covers."""
    threshold = np.median(pools[0])
    whole = ([Sample.of(task, "", resamples=1) for task in pool.T] for pool in pools)
    truth = {name: draws[0] for name, (draws, _, _) in figures(*whole, threshold).items()}
    covered = defaultdict(list)
    for seeds in SEEDS:
        drawn = [
            [Sample.of(np.zeros(seeds), f"{side}{task}") for task in range(5)] for side in "ab"
        ]
        for _ in range(trials):
            sides = (
                [
                    sample.over(rng.choice(task, seeds))
                    for sample, task in zip(own, pool.T, strict=True)
                ]
                for own, pool in zip(drawn, pools, strict=True)
            )
            for name, (draws, samples, ours) in figures(*sides, threshold).items():
                intervals = ours, percentile_interval(draws, samples)
                covered[name, seeds].append(
                    [low <= truth[name] <= high for _, low, high in intervals]
                )
    return {cell: np.mean(hits, axis=0) for cell, hits in covered.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", default=[*POOLS])
    parser.add_argument("--trials", type=int, default=1_000)
    parser.add_argument("--cache", type=Path, default=Path("build/linear-runs"))
    arguments = parser.parse_args()
    for name in arguments.pools:
        rng = np.random.default_rng(0)
        with np.errstate(all="ignore"):
            shares = measure(POOLS[name](rng, arguments.cache), arguments.trials, rng)
        print(f"\n| {name} | {' | '.join(f'{seeds} seeds' for seeds in SEEDS)} |")
        print("| --- |" + " ---: |" * len(SEEDS))
        for figure in dict.fromkeys(figure for figure, _ in shares):
            cells = ("{:.1f} ({:.0f})".format(*100 * shares[figure, seeds]) for seeds in SEEDS)
            print(f"| {figure} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

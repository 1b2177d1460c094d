"""How the preset `minatar` is chosen: ``python -m benchmarks.deep_learning.tuning``.

BDQN and DDQN get six settings each, on every game, for 100k steps on seed 100. A setting's score is
its mean return over the run as a share of the game's best, averaged over the games.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.deep_learning.runs import Job, Result, results
from foray.catalog.resolve import resolve_run

STEPS, SEED = 100_000, 100
GAMES = "Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"


def posterior(prior: float, noise: float, scale: float) -> dict[str, float]:
    return {"prior_variance": prior, "noise_variance": noise, "sample_scale": scale}


def periods(sample: int, rebuild: int, batch: int) -> dict[str, int]:
    return {"sample_period": sample, "posterior_period": rebuild, "posterior_batch": batch}


SHARED = {"learning_rate": 1e-3, "target_period": 1_000}
BASES = {
    "bdqn": {**SHARED, **posterior(1.0, 1.0, 0.1), **periods(32, 2_000, 10_000)},
    "ddqn": {**SHARED, "epsilon_end": 0.01, "epsilon_steps": 20_000},
}
BOTH = {"base": {}, "target": {"target_period": 250}, "rate": {"learning_rate": 3e-4}}
CHANGES = {
    "bdqn": {
        **BOTH,
        "explore": posterior(0.01, 0.1, 1.0),
        "narrow": {"target_period": 500, **posterior(0.01, 0.01, 0.3)},
        "lasting": {
            "target_period": 500,
            **posterior(0.003, 0.03, 1.0),
            **periods(1_000, 5_000, 30_000),
        },
    },
    "ddqn": {
        **BOTH,
        "explore": {"epsilon_end": 0.05, "epsilon_steps": 50_000},
        "greedy": {"target_period": 500, "epsilon_steps": 5_000},
        "middle": {"target_period": 500, "learning_rate": 5e-4, "epsilon_steps": 10_000},
    },
}


def mean_return(result: Result) -> float:
    return float(np.interp(np.arange(STEPS), result.steps, result.returns).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/tuning"))
    parser.add_argument("--processes", type=int, default=1)
    args = parser.parse_args()
    settings = {
        f"{algorithm} {name}": (algorithm, {**BASES[algorithm], **change})
        for algorithm, changes in CHANGES.items()
        for name, change in changes.items()
    }
    jobs = [
        Job(label, resolve_run(algorithm, f"MinAtar/{game}", params=params, seed=SEED, steps=STEPS))
        for label, (algorithm, params) in settings.items()
        for game in GAMES
    ]
    found = [mean_return(result) for result in results(jobs, args.out, "cpu", args.processes)]
    means = np.reshape(found, (len(settings), len(GAMES)))
    print(f"| setting | {' | '.join(GAMES)} | score |\n{'| --- ' * (len(GAMES) + 2)}|")
    for label, row, shares in zip(settings, means, means / means.max(axis=0), strict=True):
        print(f"| {label} | {' | '.join(f'{x:.3g}' for x in row)} | {shares.mean():.3f} |")


if __name__ == "__main__":
    main()

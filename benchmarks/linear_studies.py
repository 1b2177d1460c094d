"""The linear agents' studies that need no server: run them, print tables and draw the figures.

    python benchmarks/linear_studies.py [riverswim] [sensitivity] [random-mdp] [regret]

All four take under an hour on one core. Finished runs are cached, so it can be interrupted;
empty the cache after changing an agent. Settings are chosen on seeds and MDPs from 100 up, and
their figures come from those below 100.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from linear_runs import Results, Runs, Setting, Trial
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

from foray.records import Floats

COLOURS = "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#555555"
SHARE = "policy value / optimum"
DECADES = 0.001, 0.01, 0.1, 1.0, 10.0

Family = tuple[Setting, str, Sequence[float]]
"""An agent, the parameter that sets how much it explores, and the values tried."""

RIVER_TUNING = [Trial("RiverSwim", seed) for seed in range(100, 103)]
RIVER_FRESH = [Trial("RiverSwim", seed) for seed in range(40)]
RIVER_RATES = 0.03, 0.1, 0.3, 1.0
RIVER_AGENTS: Mapping[str, Family] = {
    "RLSPO": (Setting("rlspo", {"reward_variance": 0.1}), "transition_variance", DECADES),
    "OPPO": (Setting("oppo"), "bonus_scale", DECADES),
    # Its bonus carries a factor of about 440 here, so its range lies lower.
    "POMD": (Setting("pomd"), "bonus_scale", (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)),
}

RANDOM_RATES = 0.03, 0.1, 0.3
RANDOM_AGENTS: Mapping[str, Family] = {
    "RLSPO": (
        Setting("rlspo", {"reward_variance": 1e-4}),
        "transition_variance",
        (0.03, 0.1, 0.3),
    ),
    "OPPO": (Setting("oppo"), "bonus_scale", (0.15, 0.3, 0.6)),
    "OPPO, no bonus": (Setting("oppo"), "bonus_scale", (0.0,)),
}

REGRET_AGENTS = {
    "RLSPO": Setting("rlspo"),
    "PSRL": Setting("linear_psrl"),
    "PSRL, backup": Setting("linear_psrl", preset="backup"),
    "OFU": Setting("linear_ofu"),
    "OFU, backup": Setting("linear_ofu", preset="backup"),
}


def grid(family: Family, rates: Sequence[float], only: float | None = None) -> list[Setting]:
    setting, name, values = family
    return [
        setting.but(**{name: value}, learning_rate=rate)
        for value in (values if only is None else [only])
        for rate in rates
    ]


def interval(values: Floats, digits: int) -> str:
    """The mean and the half-width of its 95% Student interval."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():,.{digits}f} ± {half:,.{digits}f}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def describe(setting: Setting, family: Family) -> str:
    symbol = "σ₁²" if setting.algorithm == "rlspo" else "β"
    return f"{symbol} {setting.params[family[1]]:g}, α {setting.params['learning_rate']:g}"


def summarise(
    families: Mapping[str, Family], best: Mapping[str, Setting], results: Mapping[str, Results]
) -> None:
    rows = [
        [
            label,
            describe(best[label], families[label]),
            interval(100 * found.final_shares, 1),
            f"{(found.final_shares >= 0.95).sum()} of {len(found.values)}",
            interval(found.regret[:, -1], 0),
        ]
        for label, found in results.items()
    ]
    table(["agent", "chosen setting", "% of optimum", "runs at 95%", "regret"], rows)


def draw(
    axes: Axes, title: str, unit: str, curves: Mapping[str, Floats], band: bool = True
) -> None:
    """Each mean over runs, with a band of one standard deviation as in the paper."""
    for (label, runs), colour in zip(curves.items(), COLOURS, strict=False):
        episodes = np.arange(1, runs.shape[1] + 1)
        mean, spread = runs.mean(axis=0), runs.std(axis=0, ddof=1)
        axes.plot(episodes, mean, color=colour, label=label, linewidth=1.3)
        if band:
            axes.fill_between(
                episodes, mean - spread, mean + spread, color=colour, alpha=0.13, lw=0
            )
    axes.set(title=title, xlabel="episode", ylabel=unit)
    axes.spines[["top", "right"]].set_visible(False)
    if unit == SHARE:
        axes.set_ylim(0, 1.05)
    axes.legend(frameon=False, fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.2))


def panels(count: int) -> tuple[Figure, Sequence[Axes]]:
    figure, axes = pyplot.subplots(
        1, count, figsize=(max(3.7 * count, 6), 4), layout="constrained", squeeze=False
    )
    return figure, axes[0]


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=100)
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)


def river_swim(runs: Runs, figures: Path) -> None:
    """RLSPO's default, and the effect of M. `tuned_riverswim.py` has the tuned agents."""
    default = runs.results([Setting("rlspo")], RIVER_FRESH)
    lowest = f"{100 * default.final_shares.min():.1f}"
    row = ["default", interval(100 * default.final_shares, 1), lowest]
    table(
        ["RLSPO", "% of optimum", "lowest", "regret"], [[*row, interval(default.regret[:, -1], 0)]]
    )
    bold = Setting("rlspo", {"transition_variance": 0.1, "learning_rate": 1.0})
    rows = []
    for count in (1, 5, 25, 100):
        one = runs.results([bold.but(samples=count)], RIVER_FRESH[20:25])
        rows.append([count, interval(100 * one.final_shares, 1), interval(one.regret[:, -1], 0)])
    table(["M", "% of optimum", "regret"], rows)


def sensitivity(runs: Runs, figures: Path) -> None:
    figure, axes = panels(len(RIVER_AGENTS))
    rows = []
    for (label, family), panel in zip(RIVER_AGENTS.items(), axes, strict=True):
        chosen = [
            runs.ranked(grid(family, RIVER_RATES, value), RIVER_TUNING)[0] for value in family[2]
        ]
        found = {describe(one, family): runs.results([one], RIVER_FRESH) for one in chosen}
        draw(panel, label, SHARE, {name: one.shares for name, one in found.items()})
        cells = (f"{name}: {100 * one.final_shares.mean():.0f}%" for name, one in found.items())
        rows.append([label, *cells])
    table(["agent", "lowest", "×10", "×100", "×1,000", "×10,000"], rows)
    save(figure, figures / "linear-sensitivity.png")


def random_mdps(runs: Runs, figures: Path) -> None:
    tuning = [Trial("RandomMDP", 100, {"mdp_seed": 100}, 300)]
    fresh = [
        Trial("RandomMDP", seed, {"mdp_seed": mdp}, 300) for mdp in range(4) for seed in range(5)
    ]
    best = {
        label: runs.ranked(grid(family, RANDOM_RATES), tuning)[0]
        for label, family in RANDOM_AGENTS.items()
    }
    tuned = {label: runs.results([setting], fresh) for label, setting in best.items()}
    summarise(RANDOM_AGENTS, best, tuned)
    figure, (left, right) = panels(2)
    draw(left, "Random MDPs", SHARE, {k: v.shares for k, v in tuned.items()})
    draw(right, "", "cumulative regret", {k: v.regret for k, v in tuned.items()})
    save(figure, figures / "linear-random-mdp.png")


def regret_growth(runs: Runs, figures: Path) -> None:
    fresh = [Trial("RiverSwim", seed, episodes=3_000) for seed in range(5)]
    results = {label: runs.results([setting], fresh) for label, setting in REGRET_AGENTS.items()}
    fitted = np.geomspace(300, 3_000, 50).astype(int)
    rows = []
    for label, found in results.items():
        exponents = np.polyfit(np.log(fitted), np.log(found.regret[:, fitted - 1]).T, 1)[0]
        share = interval(100 * found.final_shares, 1)
        rows.append([label, interval(exponents, 2), interval(found.regret[:, -1], 0), share])
    table(["agent", "exponent", "regret", "% of optimum"], rows)
    figure, (panel,) = panels(1)
    regrets = {label: found.regret for label, found in results.items()}
    draw(panel, "RiverSwim", "cumulative regret", regrets, band=False)
    panel.set(xscale="log", yscale="log", xlim=(10, 3_000), ylim=(20, None))
    save(figure, figures / "linear-regret.png")


STUDIES = {
    "riverswim": river_swim,
    "sensitivity": sensitivity,
    "random-mdp": random_mdps,
    "regret": regret_growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--cache", type=Path, default=Path(gettempdir(), "foray-linear-studies"))
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs/images")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(STUDIES):
        parser.error(f"unknown study {unknown.pop()!r}")
    for name in arguments.studies or STUDIES:
        print(f"## {name}\n")
        STUDIES[name](Runs(arguments.cache), arguments.figures)


if __name__ == "__main__":
    main()

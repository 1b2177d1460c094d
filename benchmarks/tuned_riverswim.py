"""The tables and the figure of the study `rlspo-tuned`, read from the server that ran it.

foray launch rlspo-tuned --size full --watch
python benchmarks/tuned_riverswim.py
"""

import argparse
from pathlib import Path

import numpy as np
from linear_runs import Results
from linear_studies import COLOURS, SHARE, draw, interval, panels, save, table

from foray import Client
from foray.text.values import spell_params
from foray.tuning.schemas import TunedAgent

BUDGETS = 1, 3, 10, 20


def results_of(client: Client, agent: TunedAgent) -> Results:
    frames = map(client.metrics, agent.run_ids)
    values = [frame.value[frame.name == "policy_value"] for frame in frames]
    return Results(np.array(values), np.array([client.run(id_).optimum for id_ in agent.run_ids]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", nargs="?", default="rlspo-tuned", help="its name")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs/images")
    arguments, client = parser.parse_args(), Client()
    if client.experiment(arguments.experiment).status != "succeeded":
        parser.error("the experiment has not succeeded")
    agents = client.tuning(arguments.experiment).agents
    results = {agent.label: results_of(client, agent) for agent in agents}
    rows = [
        [
            agent.label,
            f"{spell_params(agent.chosen)} (trial {agent.chosen_trial})",
            interval(100 * found.final_shares, 1),
            f"{(found.final_shares >= 0.95).sum()} of {len(found.values)}",
            interval(found.regret[:, -1], 0),
        ]
        for agent, found in zip(agents, results.values(), strict=True)
    ]
    table(["agent", "chosen setting", "% of optimum", "runs at 95%", "regret"], rows)
    rows = [[a.label, *(f"{a.expected_best[k - 1]:.2f}" for k in BUDGETS)] for a in agents]
    table(["expected best of", *map(str, BUDGETS)], rows)

    figure, (left, right) = panels(2)
    draw(left, "Winners on new seeds", SHARE, {k: v.shares for k, v in results.items()})
    for agent, colour in zip(agents, COLOURS, strict=False):
        right.plot(range(1, len(agent.trials) + 1), agent.expected_best, color=colour, lw=1.3)
    right.set(title="Expected best", xlabel="trials", ylabel="scaled mean return", xticks=BUDGETS)
    right.spines[["top", "right"]].set_visible(False)
    save(figure, arguments.figures / "linear-riverswim.png")


if __name__ == "__main__":
    main()

"""Figures on real results from Dopamine and the RL Zoo, worked out apart from this code."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from rliable import metrics

from foray.catalog.references import ATARI_57, BDQN_PAPER
from foray.catalog.registry import get_environment
from tests.support.data import real_results
from tests.support.reports import by_label, report
from tests.support.stores import only_sqlite
from tests.support.uploads import upload_folder


def published(name):
    with real_results("scores", name).open() as file:
        return {get_environment(row.pop("game")).name: row for row in csv.DictReader(file)}


def test_the_catalogue_carries_the_published_tables():
    for carried, name in ((ATARI_57, "atari-human-random.csv"), (BDQN_PAPER, "bdqn-paper.csv")):
        expected = published(name)
        assert carried.keys() == expected.keys()
        for game, row in expected.items():
            for column, text in row.items():
                assert getattr(carried[game], column) == (float(text) if text else None)
    auppr = [result.auppr for result in BDQN_PAPER.values()]
    assert (np.mean(auppr), np.median(auppr)) == pytest.approx((2.8233, 2.7), abs=5e-5)


def final_normalised_scores(agent):
    """[runs, games], straight from the files."""
    columns = []
    for path in sorted(real_results("dopamine").glob("*.json")):
        frame = pd.DataFrame(json.loads(path.read_text()))
        last = frame[(frame.Agent == agent) & (frame.Iteration == 198)].Value.to_numpy()
        random, human = ATARI_57[get_environment(path.stem).name]
        columns.append((last - random) / (human - random))
    return np.column_stack(columns)


def figures(answer, task, label):
    found = by_label(answer["rows"], task)
    scores = (found[name]["score"]["value"] for name in (label, answer["baseline"]))
    return found[label]["horizon"], found[label]["auppr"]["value"], *scores


@only_sqlite
def test_dopamine(api):
    upload_folder(api, real_results("dopamine"))
    answer = report(api, baseline="DQN")
    expected = {
        "Pong": (49_750_000, 1.211157, 20.179507, 16.609718),
        "Enduro": (49_750_000, 3.093051, 2200.16, 628.911061),
    }
    for task, values in expected.items():
        assert figures(answer, task, "Rainbow") == pytest.approx(values, rel=1e-6)
    rainbow = by_label(answer["aggregates"])["Rainbow"]
    auppr = [rainbow[f"auppr_{kind}"]["value"] for kind in ("mean", "median", "geometric_mean")]
    assert auppr == pytest.approx([2.070923, 1.897799, 1.918042], abs=1e-6)

    ours, baseline = final_normalised_scores("Rainbow"), final_normalised_scores("DQN")
    for name in ("iqm", "median", "mean", "optimality_gap"):
        assert rainbow[name]["value"] == pytest.approx(getattr(metrics, f"aggregate_{name}")(ours))
        assert rainbow[name]["low"] < rainbow[name]["value"] < rainbow[name]["high"]
    chance = metrics.probability_of_improvement(ours, baseline)
    assert rainbow["probability_of_improvement"]["value"] == pytest.approx(chance)
    pair = {"label": ["DQN", "Rainbow"]}
    profile = report(api, "/comparison/profiles", **pair)["items"][1]
    assert profile["value"] == pytest.approx([(ours > x).mean() for x in profile["x"]])
    iqm = report(api, "/comparison/progress", **pair)["iqm"][1]
    assert (iqm["x"][-1], iqm["value"][-1]) == pytest.approx((49_750_000, rainbow["iqm"]["value"]))


def test_rl_zoo(api):
    upload_folder(api, real_results("sb3-zoo"))
    answer = report(api, baseline="dqn", until="Enduro:1M")
    assert figures(answer, "Pong", "ppo") == pytest.approx(
        (10_027_746, 0.96473, 20.98, 20.45), abs=0.005, rel=0
    )
    assert figures(answer, "Pong", "ppo")[1] == pytest.approx(0.96473, abs=5e-6)
    assert figures(answer, "Enduro", "ppo") == pytest.approx((1e6, 3.3421, 173.99, 82.07), rel=5e-5)
    (alone,) = report(api, environment="Pong", label="dqn")["rows"]
    assert (alone["horizon"], alone["sc"]["steps"]) == (10_032_041, 1_102_168)
    assert alone["score"]["value"] == pytest.approx(20.44)

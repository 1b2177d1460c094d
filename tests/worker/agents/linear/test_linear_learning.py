import numpy as np
import pytest

from foray.catalog.resolve import resolve_task
from tests.support.trainers import train, train_with_restarts

AGENTS = [
    ("rlspo", None),
    ("oppo", None),
    ("pomd", None),
    ("linear_psrl", None),
    ("linear_psrl", "backup"),
    ("linear_ofu", None),
    ("linear_ofu", "backup"),
]
SMALL_RIVER = {"states": 4, "horizon": 8}
DENSE = {"rank": 4, "horizon": 5, "states": 5}


def gap_closed(memory, environment, params):
    facts = resolve_task(environment, params).facts
    value = memory.series("policy_value")[-50:].mean()
    return (value - facts.random_score) / (facts.optimum - facts.random_score)


@pytest.mark.parametrize(("algorithm", "preset"), AGENTS)
def test_learns_a_short_river(algorithm, preset):
    run = {"preset": preset, "environment_params": SMALL_RIVER, "episodes": 600}
    assert gap_closed(train(algorithm, "RiverSwim", **run), "RiverSwim", SMALL_RIVER) > 0.6


def test_default_rlspo_nears_the_optimum_of_riverswim_with_both_noises_on():
    memory = train("rlspo", "RiverSwim", seed=7)
    assert memory.series("policy_value")[900:].mean() > 0.95 * 3.397264
    assert memory.series("posterior/reward_width")[-1] < memory.series("posterior/reward_width")[0]
    assert (np.diff(memory.series("posterior/transition_log_det")) >= 0).all()
    assert memory.series("policy_entropy")[-1] < 0.2 < memory.series("policy_entropy")[0]
    assert len(memory.series("posterior/optimism")) == 63


@pytest.mark.parametrize("algorithm", ["rlspo", "oppo"])
def test_learns_from_dense_features(algorithm):
    memory = train(algorithm, "RandomMDP", environment_params=DENSE, episodes=400)
    assert gap_closed(memory, "RandomMDP", DENSE) > 0.8


@pytest.mark.parametrize("algorithm", ["rlspo", "oppo", "pomd", "linear_psrl", "linear_ofu"])
def test_default_solves_a_small_deep_sea(algorithm):
    memory = train(algorithm, "DeepSea", environment_params={"size": 5}, episodes=400)
    assert gap_closed(memory, "DeepSea", {"size": 5}) > 0.6


@pytest.mark.parametrize(("algorithm", "preset"), [*AGENTS, ("random", None)])
@pytest.mark.parametrize(
    ("environment", "task"), [("RiverSwim", SMALL_RIVER), ("RandomMDP", DENSE)]
)
def test_restarted_run_is_the_uninterrupted_one(algorithm, preset, environment, task):
    params = {"eval_period": 37, "eval_episodes": 2}
    run = {"preset": preset, "environment_params": task, "episodes": 20, "params": params}
    whole = train(algorithm, environment, **run)
    restarted = train_with_restarts(algorithm, environment, every=13, **run)
    assert restarted.everything() == whole.everything()
    assert train(algorithm, environment, seed=1, **run).episodes != whole.episodes

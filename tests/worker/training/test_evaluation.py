import numpy as np
import pytest

from foray.catalog.resolve import resolve_task
from foray_worker.agents.uniform import Uniform
from foray_worker.envs import open_streams
from foray_worker.training.evaluation import Evaluation
from tests.support.trainers import train, train_with_restarts


class AlwaysLeft(Uniform):
    def __init__(self):
        self.choices = 0

    def exploit(self, observations, rng):
        self.choices += 1
        return np.zeros(1, np.int64)


def evaluate(epsilon, environment, episodes, **params):
    agent, task = AlwaysLeft(), resolve_task(environment, params)
    seed = np.random.SeedSequence(0)
    evaluation = Evaluation(agent, lambda: open_streams(task, 0), seed, epsilon)
    return agent, [evaluation.play(index, float("inf")).return_ for index in range(episodes)]


@pytest.mark.parametrize("epsilon", [0, 0.25, 1])
def test_epsilon_is_the_share_of_actions_that_the_agent_does_not_choose(epsilon):
    agent, _ = evaluate(epsilon, "RiverSwim", 100)
    assert 1 - agent.choices / 2_000 == pytest.approx(epsilon, abs=0.03 if epsilon % 1 else 0)


def test_a_random_action_is_uniform_and_may_be_the_agents_own():
    _, returns = evaluate(0.5, "RiverSwim", 1_000, horizon=1)
    assert np.mean(np.array(returns) == 0.005) == pytest.approx(0.75, abs=0.04)


def run(epsilon):
    params = {"eval_period": 200, "eval_episodes": 5, "eval_epsilon": epsilon}
    return {"episodes": 30, "params": params}


def test_epsilon_changes_evaluations_and_leaves_training_as_it_was():
    greedy, noisy = (train("rlspo", "RandomMDP", **run(e) | {"episodes": 2}) for e in (0, 0.5))
    assert noisy.phase("eval") != greedy.phase("eval")
    assert (noisy.phase("train"), noisy.metrics) == (greedy.phase("train"), greedy.metrics)


def test_evaluation_with_epsilon_is_the_same_across_restarts():
    restarted = train_with_restarts("rlspo", "RiverSwim", every=230, **run(0.5))
    assert restarted.everything() == train("rlspo", "RiverSwim", **run(0.5)).everything()

from pathlib import PurePosixPath

import pytest

from foray.imports.paths import Hints, read_path


@pytest.mark.parametrize(
    ("path", "environment", "label", "seed"),
    [
        ("zoo/dqn/PongNoFrameskip-v4_1/0.monitor", "PongNoFrameskip-v4", "dqn", None),
        ("runs/CartPole-v1__dqn_jax__7__1700000000", "CartPole-v1", "dqn_jax", 7),
        ("PongNoFrameskip-v4-PER-DQN-train", "PongNoFrameskip-v4", "PER-DQN", None),
        ("logs/ppo/ALE-Pong-v5_1/progress", "ALE-Pong-v5", "ppo", None),
        ("results/bank_heist/rainbow/seed_3/progress", "bank_heist", "rainbow", 3),
        ("sac_HalfCheetah-v4_seed2", "HalfCheetah-v4", "sac", 2),
        ("PPO-MiniGrid-Empty-5x5-v0-s4", "MiniGrid-Empty-5x5-v0", "PPO", 4),
        ("BreakoutDeterministic-v4/mine", "Breakout", "mine", None),
        ("dqn/lr0.001/pong/1/monitor", "pong", "dqn lr0.001", None),
        ("dqn_batch_64/pong", "pong", "dqn_batch_64", None),
        ("tb/PPO_1", None, "PPO", None),
        ("Downloads/wandb_export_2024-03-01T10_15_30.123+01_00", None, None, None),
        ("results (1)", None, None, None),
    ],
)
def test_a_path_tells_the_game_agent_and_seed(path, environment, label, seed):
    hints = read_path(PurePosixPath(path))
    spelled = environment and environment.replace("ALE-", "ALE/")
    assert hints == Hints(spelled, label, seed, "train")


def test_eval_in_a_name_marks_evaluation_and_test_does_not():
    assert read_path(PurePosixPath("MountainCar-v0-DQN-greedy-eval")).phase == "eval"
    assert read_path(PurePosixPath("dqn/test")).phase == "train"

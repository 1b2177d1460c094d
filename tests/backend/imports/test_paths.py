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
        ("results/mine/acrobot-swingup", "acrobot-swingup", "mine", None),
        ("sac_cartpole_balance_sparse_s1", "cartpole_balance_sparse", "sac", 1),
        ("dqn_cartpole_run_1", "cartpole", "dqn", None),
        ("cartpole-dqn", "cartpole", "dqn", None),
        ("ppo/Breakout-MinAtar", "MinAtar/Breakout", "ppo", None),
        ("a2c/bsuite_id_-_cartpole-3", "bsuite/cartpole/3", "a2c", None),
        ("dqn/pong/run2/log", "pong", "dqn", None),
        ("A3C_Pong-v4_7_env=Pong-v4_2020-01-31_12-00-00ab_c", "Pong-v4", "A3C", None),
        ("PPO_my_maze_1a2b3_00004_4_seed=9_2024-01-31_12-00-00", "my_maze", "PPO", 9),
        ("DQN_CartPole-v1_2023-01-31_12-00-00x1y2z3a4", "CartPole-v1", "DQN", None),
    ],
)
def test_a_path_tells_the_game_agent_and_seed(path, environment, label, seed):
    hints = read_path(PurePosixPath(path))
    spelled = environment and environment.replace("ALE-", "ALE/")
    assert hints == Hints(spelled, label, seed, "train")


def test_eval_in_a_name_marks_evaluation_and_test_does_not():
    assert read_path(PurePosixPath("MountainCar-v0-DQN-greedy-eval")).phase == "eval"
    assert read_path(PurePosixPath("dqn/test")).phase == "train"


@pytest.mark.parametrize("name", ["acrobot-hang", "cartpole-v0", "mountaincar-noisy"])
def test_part_of_a_name_is_no_environment(name):
    assert read_path(PurePosixPath("dqn", name)).environment is None

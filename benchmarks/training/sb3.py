"""Stable-Baselines3's DQN, with Foray's network, batch and updates per step."""

import ale_py
import gymnasium
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from benchmarks.training.turns import EPSILON, REPLAY_SIZE, WARMUP_STEPS, options, take_turns


def main() -> None:
    torch.set_num_threads(1)
    gymnasium.register_envs(ale_py)
    if options()["task"] == "Pong":
        policy, env = "CnnPolicy", VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=0), 4)
        settings = {"batch_size": 32, "train_freq": 4, "target_update_interval": 8_000}
    else:
        policy, env = "MlpPolicy", gymnasium.make("CartPole-v1")
        settings = {"batch_size": 64, "train_freq": 2, "target_update_interval": 100}
        settings["policy_kwargs"] = {"net_arch": [128, 128]}
    model = stable_baselines3.DQN(
        policy,
        env,
        buffer_size=REPLAY_SIZE,
        learning_starts=WARMUP_STEPS,
        exploration_initial_eps=EPSILON,
        exploration_final_eps=EPSILON,
        device="cpu",
        seed=0,
        **settings,
    )
    take_turns(
        lambda steps: model.learn(steps, reset_num_timesteps=False),
        version=stable_baselines3.__version__,
    )


main()

"""Environments from Gymnasium's registry."""

import gymnasium

from foray.catalog.resolve import ResolvedTask
from foray_worker.envs.streams import Env


def make(task: ResolvedTask, seed: int) -> Env:
    """Observations that are not vectors are flattened, and discrete ones made one-hot."""
    env = gymnasium.make(task.entry.name, disable_env_checker=True)
    if env.observation_space.shape == task.facts.observation_shape:
        return env
    return gymnasium.wrappers.FlattenObservation(env)

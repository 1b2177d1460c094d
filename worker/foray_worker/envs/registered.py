"""Environments from Gymnasium's registry. As a program, it prints an id's facts as JSON."""

import json
import os
import sys
from contextlib import closing

import gymnasium
from gymnasium import spaces

from foray.catalog.resolve import ResolvedTask
from foray_worker.envs.streams import Env

_MAX_FEATURES = 10_000


def make(task: ResolvedTask, seed: int) -> Env:
    """Observations that are not vectors are flattened, and discrete ones made one-hot."""
    env = gymnasium.make(task.entry.name, disable_env_checker=True)
    space = env.observation_space
    if isinstance(space, spaces.Box) and space.shape == task.facts.observation_shape:
        return env
    return gymnasium.wrappers.FlattenObservation(env)


def probe(gymnasium_id: str) -> dict[str, int | None]:
    with closing(gymnasium.make(gymnasium_id)) as env:
        actions, features = env.action_space, int(spaces.flatdim(env.observation_space))
        if not isinstance(actions, spaces.Discrete) or actions.start:
            raise SystemExit(f"its actions are {actions}, and agents need Discrete(n)")
        if features > _MAX_FEATURES:
            raise SystemExit(
                f"its observations hold {features:,} numbers, and the limit is {_MAX_FEATURES:,}. "
                "A plug-in can offer them as images"
            )
        limit = env.spec.max_episode_steps if env.spec else None
        return {"features": features, "actions": int(actions.n), "max_episode_steps": limit}


if __name__ == "__main__":
    # Simulators print greetings, some from C, which must not mix with the answer.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        json.dump(probe(sys.argv[1]), answer)

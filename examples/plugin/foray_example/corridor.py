"""An ordinary Gymnasium environment, and the factory that Foray calls."""

import gymnasium
import numpy as np


class Corridor(gymnasium.Env):
    def __init__(self, length):
        self.cells = np.eye(length, dtype=np.float32)
        self.observation_space = gymnasium.spaces.Box(0, 1, (length,))
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.cells[0].copy(), {}

    def step(self, action):
        self.position = max(self.position + (1 if action else -1), 0)
        out = self.position == len(self.cells) - 1
        return self.cells[self.position].copy(), -1.0, out, False, {}


def make(task, seed):
    return gymnasium.wrappers.TimeLimit(Corridor(task.params.length), task.facts.max_episode_steps)

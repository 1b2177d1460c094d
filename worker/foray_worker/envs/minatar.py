"""MinAtar's games, with channels first and the minimal action set."""

import re
from typing import Any

import gymnasium
import numpy as np
from minatar import Environment
from numpy.typing import NDArray

from foray.catalog.environments.minatar import MinAtarParams
from foray.catalog.resolve import ResolvedTask
from foray_worker.envs.streams import Env

Grid = NDArray[np.uint8]


class MinAtarEnv(gymnasium.Env[Grid, int]):
    """Unlike MinAtar's own wrapper, it lets no sticky action leak from one episode to the next."""

    def __init__(self, game: str, params: MinAtarParams) -> None:
        self._game = Environment(game, params.sticky_actions, params.ramping)
        # Seeding makes the game and its sticky actions share one generator.
        self._game.seed(0)
        self._actions = self._game.minimal_action_set()
        self.observation_space = gymnasium.spaces.Box(0, 1, self._observation().shape, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Grid, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.random.seed(self.np_random.integers(2**32))
        self._game.last_action = 0
        self._game.reset()
        return self._observation(), {}

    def step(self, action: int) -> tuple[Grid, float, bool, bool, dict[str, Any]]:
        reward, terminated = self._game.act(self._actions[action])
        return self._observation(), float(reward), bool(terminated), False, {}

    def _observation(self) -> Grid:
        return np.ascontiguousarray(self._game.state().transpose(2, 0, 1), np.uint8)


def make(task: ResolvedTask, seed: int) -> Env:
    assert isinstance(task.params, MinAtarParams)
    assert task.facts.max_episode_steps
    game = "_".join(re.findall("[A-Z][a-z]+", task.entry.name.removeprefix("MinAtar/"))).lower()
    return gymnasium.wrappers.TimeLimit(MinAtarEnv(game, task.params), task.facts.max_episode_steps)

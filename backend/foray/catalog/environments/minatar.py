"""MinAtar's five miniature Atari games (Young and Tian, 2019), an optional extra."""

from functools import partial

from pydantic import Field

from foray.catalog.entries import EnvironmentEntry, Facts, Params
from foray.records import Budget

_GAMES = {
    "Asterix": (4, ("NOOP", "LEFT", "UP", "RIGHT", "DOWN")),
    "Breakout": (4, ("NOOP", "LEFT", "RIGHT")),
    "Freeway": (7, ("NOOP", "UP", "DOWN")),
    "Seaquest": (10, ("NOOP", "LEFT", "UP", "RIGHT", "DOWN", "FIRE")),
    "SpaceInvaders": (6, ("NOOP", "LEFT", "RIGHT", "FIRE")),
}
_MAX_EPISODE_STEPS = 27_000


class MinAtarParams(Params):
    sticky_actions: float = Field(
        0.1, ge=0, lt=1, description="The chance that a step repeats the previous action."
    )
    ramping: bool = Field(True, description="Whether the game gets harder as an episode goes on.")


def _facts(game: str, params: MinAtarParams) -> Facts:
    channels, action_names = _GAMES[game]
    return Facts(
        observation_shape=(channels, 10, 10),
        observation_dtype="uint8",
        action_names=action_names,
        max_episode_steps=_MAX_EPISODE_STEPS,
        floor=0.0,
    )


ENTRIES = [
    EnvironmentEntry(
        name=f"MinAtar/{game}",
        family="minatar",
        description=f"{game} on a 10×10 grid, with one binary channel per kind of object.",
        factory="foray_worker.envs.minatar:make",
        facts=partial(_facts, game),
        budget=Budget(steps=500_000),
        params=MinAtarParams,
        aliases={f"MinAtar/{game}-v1": {}},
        sets=("minatar",),
    )
    for game in _GAMES
]

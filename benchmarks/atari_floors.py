"""Check the catalogue's floor of every Atari game, by playing it at random.

    python -m benchmarks.atari_floors [GAME ...]

The lowest score at any moment counts, since a cap on frames can end a game there. Random play can
refute a floor, and never prove one. Exits with status 1 if a game falls below its floor.
"""

import argparse
from typing import NamedTuple

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms

from foray.catalog.environments.atari import ROMS
from foray.catalog.resolve import resolve_task

# Short presses jitter on the spot, and long ones reach the walls and the other rooms.
_HELD_FRAMES = 1, 4, 13, 60


class Play(NamedTuple):
    lowest_score: int
    penalties: int
    """Frames with a negative reward."""
    games_finished: int


def play(game: str, frames: int, seed: int) -> Play:
    emulator, rng = ALEInterface(), np.random.default_rng(seed)
    emulator.setInt("random_seed", seed)
    emulator.setFloat("repeat_action_probability", 0.0)
    emulator.loadROM(roms.get_rom_path(ROMS[game]))
    actions = emulator.getMinimalActionSet()
    score = lowest = penalties = finished = held = 0
    for _ in range(frames):
        if not held:
            action, held = actions[rng.integers(len(actions))], rng.choice(_HELD_FRAMES)
        held -= 1
        reward = emulator.act(action)
        score += reward
        lowest, penalties = min(lowest, score), penalties + (reward < 0)
        if emulator.game_over():
            emulator.reset_game()
            score, finished = 0, finished + 1
    return Play(lowest, penalties, finished)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=list(ROMS), metavar="GAME")
    parser.add_argument("--frames", type=int, default=25_000, help="Frames of each game.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    ALEInterface.setLoggerMode(LoggerMode.Error)
    print("| game | floor | lowest score | negative rewards | games finished |")
    print("| --- | --- | --- | --- | --- |")
    refuted = []
    for task in map(resolve_task, options.games):
        game, floor = task.entry.name, task.facts.floor
        result = play(game, options.frames, options.seed)
        cells = game, "unknown" if floor is None else f"{floor:g}", *map(str, result)
        print("|", " | ".join(cells), "|", flush=True)
        if floor is not None and result.lowest_score < floor:
            refuted.append(game)
    if refuted:
        raise SystemExit(f"Below their floors: {', '.join(refuted)}")


if __name__ == "__main__":
    main()

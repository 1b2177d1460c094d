"""What the name of a column, tag or array says of its numbers."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from foray.errors import unknown
from foray.imports.schemas import Unit
from foray.imports.uploads import File
from foray.records import Phase

_STEPS = {"step", "steps", "timestep", "timesteps", "interactions", "interacts", "envsteps"}
_FRAMES = {"frame", "frames"}
_COUNTERS = {"iteration", "iterations", "iter", "epoch", "epochs", "update", "updates", "x"}
_TOTALS = {"global", "total", "env", "environment", "agent", "train", "training", "num", "number"}
_AXIS_QUALIFIERS = _TOTALS | {"time", "count", "of", "cumulative", "n", "charts", "trainer"}
_AXIS_QUALIFIERS |= {"so", "far"}
_RETURNS = {"return", "returns", "reward", "rewards", "rew", "ret", "score", "scores", "r"}
_MEANS = {"mean", "avg", "average", "averaged", "smoothed", "smooth", "running", "moving", "ema"}
_EVALUATION = {"eval", "evals", "evaluation", "evaluations", "evaluator", "test", "testing"}
_EVALUATION |= {"valid", "validation"}
_EPISODES = {"episode", "episodes", "episodic", "ep"}
_NOT_RETURNS = {"min", "max", "std", "stdev", "var", "sem", "loss", "best", "intrinsic", "clipped"}
_NOT_RETURNS |= {"normalized", "normalised", "discounted", "scale", "error", "lower", "upper"}
_LENGTHS = {"l", "length", "episode length", "episodic length", "episode steps", "ep len"}
_LENGTHS |= {"episode len"}
_OTHER_MEASURES = {"loss", "losses", "error", "errors", "entropy", "epsilon", "length", "lengths"}
_SUMS = {"cumulative", "cum", "cumsum", "accumulated"}
_EPISODE_COUNTERS = {"episode", "episode number", "episode index", "num episodes"}
_LONGEST_NAME = 1_000

FILLER_WORDS = (
    _STEPS | _FRAMES | _RETURNS | _MEANS | _EVALUATION | _EPISODES | {"train", "training", "value"}
)
"""Words that say what was measured, not by whom."""


@lru_cache(maxsize=16_384)
def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def words(name: str) -> tuple[str, ...]:
    return _words(name[:_LONGEST_NAME])


def plain(name: str) -> str:
    """Names that differ only in letter case and punctuation are the same."""
    return " ".join(words(name))


def find(name: str, names: Iterable[str]) -> str | None:
    options = list(names)
    alike = (option for option in options if plain(option) == plain(name))
    return name if name in options else next(alike, None)


def axis_unit(name: str) -> Unit | None:
    found = set(words(name))
    return "frames" if found & _FRAMES else "steps" if found & _STEPS else None


def axis_merit(name: str) -> int:
    """How surely it is the training's progress: 0 for not at all, 1 for a mere counter."""
    found = set(words(name))
    if not found or found - _STEPS - _FRAMES - _COUNTERS - _AXIS_QUALIFIERS:
        return 0
    if found & _COUNTERS or not axis_unit(name):
        return int(bool(found & _COUNTERS))
    # W&B's _step counts calls to its logger.
    return 2 if name == "_step" else 3 + bool(found & _TOTALS) + bool(found & _STEPS)


def is_length(name: str) -> bool:
    return plain(name.rpartition("/")[2]) in _LENGTHS


def is_episode_counter(name: str) -> bool:
    return plain(name.rpartition("/")[2]) in _EPISODE_COUNTERS


def return_merit(name: str) -> int:
    """0 if it is no return. Single episodes are worth more than means, which derive from them."""
    found = set(words(name.rpartition("/")[2]))
    if not found & _RETURNS or found & _NOT_RETURNS or ("r" in found and found - {"r"} - _EPISODES):
        return 0
    if found - FILLER_WORDS - _TOTALS:
        return 1
    exact = bool(found & {"return", "returns"}) + bool(set(words(name)) & _EPISODES)
    return 2 + exact + (0 if holds_means(name) else 3)


def measures_another_thing(name: str) -> bool:
    """Such as a deviation or a loss."""
    return bool(set(words(name)) & (_NOT_RETURNS | {"len", "length", "ci", "stderr"}))


def is_measured(name: str) -> bool:
    """Whether it names a result, and so no parameter, though it be the same in all of a run."""
    ends_in_returns = bool(_RETURNS.intersection(words(name)[-1:]))
    return ends_in_returns or return_merit(name) > 1 or is_length(name) or plain(name) == "value"


def ends_in_another_measure(name: str) -> bool:
    """For a file's name, whose earlier words may describe the agent, as in huber_loss_dqn."""
    return bool(_OTHER_MEASURES.intersection(words(name)[-1:]))


def may_be_running_total(name: str) -> bool:
    found = set(words(name))
    return bool(found & _SUMS and not found & (_EPISODES | _MEANS))


def holds_means(name: str) -> bool | None:
    found = set(words(name))
    # SB3's and others' trailing windows, such as reward_100 or last100_return.
    if found & _MEANS or (found & _RETURNS and any(word.endswith("100") for word in found)):
        return True
    return False if found & _RETURNS else None


def phase_of(name: str) -> Phase | None:
    found = set(words(name))
    return "eval" if found & _EVALUATION else "train" if found & {"train", "training"} else None


def choose(
    given: str | None, likely: Sequence[str], names: Iterable[str], file: File, field: str
) -> str:
    """The name that the user gave, or else the only likely one. Otherwise ask, under `field`."""
    options = list(names)
    what = {"step_column": "steps", "length_column": "lengths"}.get(field, "returns")
    if given:
        if found := find(given, options):
            return found
        raise file.error(unknown("tag" if field == "tag" else "column", given, options), field)
    if len(likely) == 1:
        return likely[0]
    listed = ", ".join(repr(name[:80]) for name in (likely or options)[:20])
    raise file.error(f"which holds the {what}? It has {listed}", field)

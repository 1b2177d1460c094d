"""The game, agent, seed and phase that a path or a run's name tells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from foray.catalog.registry import algorithms, find_environment
from foray.http.schemas import MAX_SEED
from foray.imports.columns import FILLER_WORDS, axis_unit
from foray.records import Phase
from foray.text.values import read_value

_ALGORITHMS = frozenset(
    re.split(
        " ",
        "a2c a3c acer acktr agent57 apex appo ars c51 crossq d3qn ddpg deepq dqn dreamer drq "
        "impala iqn muzero ngu ppg ppo ppo2 pqn qrdqn r2d2 rainbow reinforce rnd sac td3 tqc trpo "
        "vpg",
    )
)
# Not "test", which in a file's name more often means a trial.
_EVALUATION = frozenset({"eval", "evals", "evaluation", "evaluations"})
_GENERIC = re.compile(
    r"results?|progress|monitor|data|logs?|runs?|wandb|export|tb|tensorboard|outputs?|out|csv|"
    r"experiments?|history|scalars|metrics|curves?|learning|ale|minatar|atari|tmp|home|sb3|zoo|"
    r"bsuite|multirun|mlruns|mlflow|sacred|ray|files|jsonl?|tot|total|(run|trial)\d+|"
    r"downloads|desktop|documents|copy|archive|unnamed|file|table|(?!0\.\d+$)[\d\W]+|\d\dT[\d\W]+"
)
_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
_CLEANRL = re.compile(r"(.+?)__(.+)__(\d{1,9})__\d+")
_WANDB_FOLDER = re.compile(r"(offline-)?run-\d{8}_\d{6}-\w+|latest-run")
# Ray Tune adds the trial's id and number, the values that it varied, the time and some letters.
_TUNE_TRIAL = re.compile(
    r"(?P<name>[^=]+?)(_[0-9a-f]{5}_\d{5}|_[0-9a-f]{8})?(_\d+(_(?P<varied>[^=]+=.*))?)?"
    r"_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(?P<letters>\w*)"
)
_BSUITE = re.compile(r"bsuite_id_-_([a-z_]+)-(\d{1,3})")
# A task of dm_control is a body and what it has to do, and no variant of Gymnasium's namesake.
_DM_CONTROL = re.compile(
    _START
    + "(acrobot-swingup|(ball-in-)?cup-(catch|spin)|cartpole-(balance|swingup|(two|three)-poles)"
    "|cheetah-(run|jump)|(dog|humanoid|quadruped|walker)-(stand|walk|trot|run|fetch|escape)"
    "|finger-(spin|turn)|fish-(swim|upright)|hopper-(stand|hop)|pendulum-(swingup|spin)"
    "|manipulator-(bring|insert)-(ball|peg)|(point-mass|reacher)-(easy|hard)|swimmer-swimmer\\d+)"
    "(-(sparse|easy|hard|backwards|front|back))?".replace("-", "[-_]")
    + _END
)
_PHASE = re.compile(rf"{_START}(train(ing)?|test|eval(uation)?s?){_END}", re.I)
_SEED = re.compile(rf"{_START}(?:seed[-_= ]?|s)(\d{{1,10}}){_END}", re.I)
_RUN = re.compile(rf"{_START}(?:run|trial)[-_= ]?\d+{_END}", re.I)
_TIME = re.compile(r"(?<!\d)(20\d\d[-_.]?\d\d[-_.]?\d\d|\d{10}|\d\d[-:]\d\d[-:]\d\d)[-_.:T\d]*")
_GYM_ID = re.compile(rf"{_START}(?:[A-Za-z0-9]+-){{1,6}}v\d{{1,3}}{_END}")
_WORD = re.compile(r"(?:[^-_.\s]|(?<=\d)\.(?=\d)|(?<=\de)-(?=\d))+")


@dataclass(frozen=True)
class Hints:
    environment: str | None
    label: str | None
    seed: int | None
    phase: Phase
    above: tuple[str, ...] = ()
    """The names of the folders above those that make the label."""
    dropped: frozenset[str] = frozenset()
    """The words and numbers that the label leaves out, though they may tell agents apart."""
    params: Mapping[str, Any] = field(default_factory=dict)


def algorithm_in(text: str) -> str | None:
    """The first well-known algorithm that `text` names."""
    words = (word.lower() for word in _WORD.findall(text))
    return next((word for word in words if word in _ALGORITHMS or word in algorithms()), None)


def known_environment(name: str) -> str | None:
    """A spelling of `name` that the catalogue knows."""
    if find_environment(name):
        return name
    # The ids with a random or built-in frame skip, which Foray does not train on, name a game too.
    old_id = re.fullmatch(r"(\w+?)(?:Deterministic)?-v[04]", name, re.I)
    if old_id and find_environment(f"ALE/{old_id[1]}-v5"):
        return old_id[1]
    if (game := re.fullmatch(r"atari(?:100k)?[-_](\w+)", name, re.I)) and find_environment(game[1]):
        return game[1]
    if game := re.fullmatch(r"(\w+)[-_]minatar", name, re.I):
        return f"MinAtar/{game[1]}" if find_environment(f"MinAtar/{game[1]}") else None
    spellings = f"ALE/{name}", re.sub(r"[-_]", "/", name, count=1)
    return next((spelling for spelling in spellings if find_environment(spelling)), None)


def read_path(path: PurePosixPath) -> Hints:
    """The part nearest the file wins. Give a file's path without its suffix."""
    whole = re.sub(r"(?i)\bminatar/", "MinAtar-", str(path))
    parts, numbered, counted = list[Hints](), False, False
    for name in reversed(whole.split("/")):
        counted = counted or bool(_RUN.search(name))
        numbered = numbered or counted or bool(_SEED.search(name))
        parts.append(_read_part(name, numbered, counted))
    labels = [part.label for part in parts if part.label]
    # The folders below an algorithm's, such as dqn/lr0.001, tell its settings apart.
    named = next((i for i, label in enumerate(labels) if re.search(r"[^\d.]", label)), 0)
    depth = next((i for i, label in enumerate(labels) if algorithm_in(label)), named)
    return Hints(
        environment=next((part.environment for part in parts if part.environment), None),
        label=" ".join(reversed(labels[: depth + 1])) or None,
        seed=next((part.seed for part in parts if part.seed is not None), None),
        phase="eval" if any(part.phase == "eval" for part in parts[:2]) else "train",
        above=tuple(labels[depth + 1 :]),
        dropped=frozenset().union(*(part.dropped for part in parts)),
        params=next((part.params for part in parts if part.params), {}),
    )


def without_phase(path: PurePosixPath) -> str:
    """What the paths of one run's training and evaluation logs have in common."""
    return _PHASE.sub("*", str(path))


def is_test_of(path: PurePosixPath, other: PurePosixPath) -> bool:
    """Of paths that differ only in phases, whether it has test or eval for the other's train."""
    mine, theirs = (
        [word[0].lower().startswith("train") for word in _PHASE.finditer(str(one))]
        for one in (path, other)
    )
    differing = [trains for trains, twin in zip(mine, theirs, strict=False) if trains != twin]
    return bool(differing) and not any(differing)


def without_name(path: PurePosixPath, environment: str) -> PurePosixPath:
    """An environment that Foray does not know would else be read as part of the label."""
    name = re.compile(rf"{_START}{re.escape(environment)}{_END}", re.I)
    return PurePosixPath(*(name.sub(" ", part) for part in path.parts))


@lru_cache(maxsize=4_096)
def _read_part(part: str, numbered: bool = False, counted: bool = False) -> Hints:
    """With `numbered`, a seed or a run's number is here or below. With `counted`, the latter."""
    if cleanrl := _CLEANRL.fullmatch(part):
        return Hints(cleanrl[1], cleanrl[2], int(cleanrl[3]), "train")
    if _WANDB_FOLDER.fullmatch(part):
        return Hints(None, None, None, "train")
    if bsuite := _BSUITE.fullmatch(part):
        # The settings of bsuite's deep_sea are the sizes 10, 12 and so on.
        deep_sea = bsuite[1] == "deep_sea" and f"DeepSea(size={10 + 2 * int(bsuite[2])})"
        return Hints(deep_sea or f"bsuite/{bsuite[1]}/{bsuite[2]}", None, None, "train")
    trial = _TUNE_TRIAL.fullmatch(part[:300])
    # A mere name and time, as in mine_2_2024-01-31_12-00-00, is no trial of Tune's.
    if trial and (trial[2] or trial["varied"] or re.fullmatch(r"\w{4,8}", trial["letters"])):
        return _read_trial(trial["name"], trial["varied"] or "")
    seed = None
    if (seeded := _SEED.search(part)) and int(seeded[1]) <= MAX_SEED:
        seed, part = int(seeded[1]), f"{part[: seeded.start()]} {part[seeded.end() :]}"
    environment, part = _take_environment(part[:200])
    words = list(_WORD.finditer(part))
    lowered = [word[0].lower() for word in words]
    evaluation = bool(_EVALUATION.intersection(lowered))
    # DQN-greedy-eval is how DQN was evaluated, and no other agent.
    fillers = FILLER_WORDS | {"greedy"} if evaluation else FILLER_WORDS
    named = [
        word
        for word, low in zip(words, lowered, strict=True)
        if not (_GENERIC.fullmatch(low) or _GENERIC.fullmatch(word[0]) or low in fillers)
    ]
    label = part[named[0].start() : named[-1].end()] if named else ""
    label = re.sub(r"[-_.]* [-_. ]*", " ", label)
    rest = _TIME.sub(" ", part[named[-1].end() :] if named else "")
    if named and (setting := re.match(r"[-_=]\d+(\.\d+)?(?![^\W_])", rest)):
        # After an algorithm a number counts runs, as in PPO_1, unless something else counts them.
        label += setting[0] if numbered or setting[1] or not algorithm_in(named[-1][0]) else ""
    dropped = {word for word in lowered if word in FILLER_WORDS and not axis_unit(word)}
    dropped -= {"train", "training"}
    if counted:
        dropped.update(re.findall(r"(?<![^\W_])\d+", _RUN.sub(" ", _TIME.sub(" ", part))))
    phase: Phase = "eval" if evaluation else "train"
    return Hints(environment, label or None, seed, phase, dropped=frozenset(dropped))


def _read_trial(name: str, varied: str) -> Hints:
    pairs = re.findall(r"([^=,]+)=(.*?)(?=,[^=,]+=|$)", varied)
    params = {key: read_value(value) for key, value in pairs}
    hints, environment, seed = _read_part(name), params.pop("env", None), params.pop("seed", None)
    algorithm, _, rest = name.partition("_")
    if rest and not hints.environment and algorithm.isupper() and algorithm_in(algorithm):
        hints = replace(hints, environment=rest, label=algorithm)
    return replace(
        hints,
        environment=environment if isinstance(environment, str) else hints.environment,
        seed=seed if isinstance(seed, int) and 0 <= seed <= MAX_SEED else hints.seed,
        params=params,
    )


def _take_environment(part: str) -> tuple[str | None, str]:
    """The environment that `part` names, and the rest of `part`."""
    if task := _DM_CONTROL.search(part):
        return task[0], part.replace(task[0], " ", 1)
    if gym_id := _GYM_ID.search(part):
        pieces = gym_id[0].split("-")
        tails = ["-".join(pieces[start:]) for start in range(len(pieces) - 1)]
        for tail in tails:
            if known := known_environment(tail):
                return known, part.replace(tail, " ", 1)
        for tail in tails:
            if tail[0].isupper() and not algorithm_in(tail):
                return tail, part.replace(tail, " ", 1)
    words = list(_WORD.finditer(part))
    for size in (4, 3, 2, 1):
        for first, last in zip(words, words[size - 1 :], strict=False):
            text = part[first.start() : last.end()]
            found = known_environment(text) or known_environment(text.replace("-", ""))
            if found and not _goes_on(text, found, part[last.end() :]):
                return found, f"{part[: first.start()]} {part[last.end() :]}"
    return None, part


def _goes_on(text: str, environment: str, rest: str) -> bool:
    """Whether `text` may only begin a name, as in cartpole-v0 or pendulum-flip.

    Many suites have an acrobot or a cartpole, and write their tasks in lower case.
    """
    found, following = find_environment(environment), re.match(r"-([a-z][a-z\d]*)", rest)
    if not (found and following and text.islower()) or found[0].family in ("atari", "minatar"):
        return False
    word = following[1]
    return not (algorithm_in(word) or _GENERIC.fullmatch(word) or word in FILLER_WORDS)

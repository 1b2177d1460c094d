"""The game, agent, seed and phase that a path or a run's name tells."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from foray.catalog.registry import algorithms, find_environment
from foray.http.schemas import MAX_SEED
from foray.imports.columns import FILLER_WORDS
from foray.records import Phase

_ALGORITHMS = frozenset(
    re.split(
        " ",
        "a2c a3c acer agent57 apex ars c51 crossq d3qn ddpg dqn dreamer drq impala iqn muzero ngu "
        "ppg ppo pqn qrdqn r2d2 rainbow reinforce rnd sac td3 tqc trpo",
    )
)
# Not "test", which in a file's name more often means a trial.
_EVALUATION = frozenset({"eval", "evals", "evaluation", "evaluations"})
_GENERIC = re.compile(
    r"results?|progress|monitor|data|logs?|runs?|wandb|export|tb|tensorboard|outputs?|out|csv|"
    r"experiments?|history|scalars|metrics|curves?|learning|ale|minatar|atari|tmp|home|sb3|zoo|"
    r"downloads|desktop|documents|copy|archive|unnamed|file|table|(?!0\.\d+$)[\d\W]+|\d\dT[\d\W]+"
)
_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
_CLEANRL = re.compile(r"(.+?)__(.+)__(\d{1,9})__\d+")
_SEED = re.compile(rf"{_START}(?:seed[-_= ]?|s)(\d{{1,10}}){_END}", re.I)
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
    spellings = f"ALE/{name}", re.sub(r"[-_]", "/", name, count=1)
    return next((spelling for spelling in spellings if find_environment(spelling)), None)


def read_path(path: PurePosixPath) -> Hints:
    """The part nearest the file wins. Give a file's path without its suffix."""
    whole = re.sub(r"(?i)\bminatar/", "MinAtar-", str(path))
    parts = [_read_part(part) for part in reversed(whole.split("/"))]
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
    )


@lru_cache(maxsize=4_096)
def _read_part(part: str) -> Hints:
    if cleanrl := _CLEANRL.fullmatch(part):
        return Hints(cleanrl[1], cleanrl[2], int(cleanrl[3]), "train")
    seed = None
    if (seeded := _SEED.search(part)) and int(seeded[1]) <= MAX_SEED:
        seed, part = int(seeded[1]), f"{part[: seeded.start()]} {part[seeded.end() :]}"
    environment, part = _take_environment(part[:200])
    words = list(_WORD.finditer(part))
    lowered = [word[0].lower() for word in words]
    evaluation = bool(_EVALUATION.intersection(lowered))
    named = [
        word
        for word, low in zip(words, lowered, strict=True)
        if not (_GENERIC.fullmatch(low) or _GENERIC.fullmatch(word[0]) or low in FILLER_WORDS)
    ]
    label = part[named[0].start() : named[-1].end()] if named else ""
    label = re.sub(r"[-_.]* [-_. ]*", " ", label)
    if named and (setting := re.match(r"[-_=]\d+(\.\d+)?(?![^\W_])", part[named[-1].end() :])):
        # After an algorithm a number counts runs, as in PPO_1. After another word it is a value.
        label += "" if algorithm_in(named[-1][0]) and not setting[1] else setting[0]
    return Hints(environment, label or None, seed, "eval" if evaluation else "train")


def _take_environment(part: str) -> tuple[str | None, str]:
    """The environment that `part` names, and the rest of `part`."""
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
            if found := known_environment(text) or known_environment(text.replace("-", "")):
                return found, f"{part[: first.start()]} {part[last.end() :]}"
    return None, part

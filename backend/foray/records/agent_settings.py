"""Which of a run's parameters say what was run, and which only say where, when or with what seed.

A script's configuration holds both. The lists here are narrow on purpose: a name that is wrongly
kept splits a line where everyone can see it, but one that is wrongly dropped mixes two agents.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from foray.text.values import spell_params

_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])")
# Each matches a whole name, as lower-case words with one space between them.
_INCIDENTAL_NAMES = (
    "(.* )?(seed|random state|rng key)( (id|index|idx|value|offset))?|seeds",
    "dir|directory|folder|logdir|savedir|outdir|workdir|cwd",
    r"(?!.*\b(load|init|pretrained)\b)(.* )?"
    "(logs?|save|out|output|results?|checkpoints?|ckpt|videos?|tensorboard|tb|work|run|exp|cache)"
    r"( \w+)? (path|file|dir|directory|folder)",
    "(.* )?(logdir|timestamp|datetime|uuid|hostname|pid)",
    "((run|job|experiment) )?((start|end|launch) (time|date)|(created|started|finished) at)",
    "(.* )?(run|job|trial|sweep) (id|name|index|idx|number|num)",
    "(.* )?(total|num|n) (timesteps|train steps|env steps)|total (steps|frames|episodes)",
    "(.* )?(device|gpu ids?|verbose|progress bar|tensorboard log|num threads)",
    "(wandb|mlflow|neptune|comet|hydra|slurm)( .*)?",
    "time|date|host|node|port|run|id|path|cuda|gpu|track|progress|resume|notes|tags|out|output",
    "capture video|save model|upload model|hf entity",
)
_INCIDENTAL_NAME = re.compile("|".join(_INCIDENTAL_NAMES))
_MOMENT = re.compile(r"\d{4}[-_]?[01]\d[-_]?[0-3]\d[T_ /-][0-2]\d[-_:]?[0-5]\d")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def run_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that make a script's run the agent that it is.

    Nested names are joined by dots. Seeds, budgets, output paths, times and the like are left out,
    and so is the address in the text of a function or object.
    """
    return {
        name: _without_addresses(value)
        for name, value in _flattened(params, "")
        if not _is_incidental(name, value)
    }


def _flattened(params: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in params.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _is_incidental(name: str, value: Any) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    dated = isinstance(value, str) and _MOMENT.search(value)
    return bool(dated or _INCIDENTAL_NAME.fullmatch(words))


def _without_addresses(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_without_addresses, value)]
    if isinstance(value, dict):
        return {name: _without_addresses(item) for name, item in value.items()}
    return _ADDRESS.sub("", value) if isinstance(value, str) else value


def recover_grid_label(label: str, params: Mapping[str, Any]) -> str | None:
    """For runs that were stored before `RunInfo.grid_label` was: the label without a grid's values.

    None unless the label ends in exactly what the run's own parameters spell.
    """
    for opening in re.finditer(r"\((?=\w+=)", label):
        ending = label[opening.start() :]
        names = re.findall(r"(?:^\(|, )(\w+)=", ending)
        if ending == f"({spell_params({name: params.get(name) for name in names})})":
            return label[: opening.start()] or None
    return None

"""A run's configuration: its parameters, and the agent, environment and seed among them."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from foray.errors import ForayError
from foray.http.schemas import MAX_PARAMS_BYTES, MAX_SEED
from foray.imports import limits
from foray.imports.drafts import Draft, Reading
from foray.imports.grouping import LOGGERS_NAMES
from foray.imports.paths import known_environment, read_path, without_phase
from foray.imports.plain_yaml import read_mapping
from foray.imports.uploads import File
from foray.text.values import read_value

FILE_NAMES = (
    "params.json",
    "config.json",
    "config.yaml",
    "config.yml",
    "args.json",
    "hparams.yaml",
    "variant.json",
)
"""Of several beside one log, the first counts."""

_LABELS = [
    "exp_name",
    "algorithm",
    "algo",
    "alg",
    "agent",
    "method",
    "algorithm.name",
    "agent.name",
]
_ENVIRONMENTS = ["env_id", "gym_id", "env_name", "environment_name", "environment", "env", "game"]
_ENVIRONMENTS += ["env.id", "env.name", "task"]
_SEEDS = ("seed", "random_seed")
# What W&B and Spinning Up note about their own loggers.
_NOT_PARAMETERS = ("_wandb", "wandb_version", "logger", "logger_kwargs")


def with_each(logs: list[File], folder: list[File]) -> Iterator[list[File]]:
    """Each log, followed by the folder's configuration unless that may be another log's."""
    settings = beside(folder)
    runs = Counter(PurePosixPath(path).suffix for path in {without_phase(f.path) for f in logs})
    for log in logs:
        own = log.name in LOGGERS_NAMES or runs[log.path.suffix] == 1
        yield [log, *settings] if own else [log]


def beside(folder: list[File]) -> list[File]:
    found = (file for file in folder if file.name in FILE_NAMES)
    return sorted(found, key=lambda file: FILE_NAMES.index(file.name))[:1]


def read_beside(files: list[File], reading: Reading) -> dict[str, Any]:
    """One that cannot be read is listed as skipped, since the log beside it is still good."""
    if not (found := beside(files[1:])):
        return {}
    file = found[0]
    try:
        is_json = file.name.endswith(".json")
        values = file.json(limits.MAX_DESCRIPTION_BYTES) if is_json else read_mapping(file)
        if not isinstance(values, dict):
            raise file.error("holds no parameters by name")
        kept = {name: value for name, value in values.items() if name not in _NOT_PARAMETERS}
        if kept and all(isinstance(value, dict) and "value" in value for value in kept.values()):
            # W&B's config.yaml.
            kept = {name: value["value"] for name, value in kept.items()}
        if len(json.dumps(kept)) > MAX_PARAMS_BYTES:
            raise file.error(f"holds more than {MAX_PARAMS_BYTES:,} bytes of parameters")
    except ForayError as error:
        reading.skip(file, file.cause(error))
        return {}
    return kept


def python_value(text: str) -> Any:
    """A parameter that its tool stored with Python's ``str``."""
    return None if text == "None" else read_value(text)


def configure(draft: Draft, values: Mapping[str, Any], *, over_path: bool = True) -> None:
    """Give `draft` its parameters, and take its label, environment and seed out of them.

    A tracker records these for each run. A mere file beside a log may be a copy of defaults, so
    without `over_path` it only fills in what the path does not tell.
    """
    params = dict(values)
    path = read_path(PurePosixPath() if over_path else draft.path)
    texts = {key: text for key in (*_LABELS, *_ENVIRONMENTS) if (text := _text(params, key))}
    named = [key for key in _ENVIRONMENTS if key in texts]
    known = [key for key in named if known_environment(texts[key])]
    for key in (known or named)[:1]:
        told = draft.environment or path.environment
        draft.environment = draft.environment if told else texts[key]
        if known or told in (None, texts[key]):
            _remove(params, key)
    for key in [key for key in _LABELS if key in texts][:1]:
        if not (draft.label or path.label):
            draft.label = _without_run(texts[key])
            _remove(params, key)
    for key in _SEEDS:
        seed = params.pop(key, None)
        if type(seed) is int and 0 <= seed <= MAX_SEED and draft.seed is None and path.seed is None:
            draft.seed = seed
    draft.params |= params


def _text(params: Mapping[str, Any], key: str) -> str | None:
    outer, _, inner = key.partition(".")
    nested = params.get(outer)
    value = nested.get(inner) if inner and isinstance(nested, dict) else params.get(key)
    return value.strip() if isinstance(value, str) else None


def _remove(params: dict[str, Any], key: str) -> None:
    outer, _, inner = key.partition(".")
    if params.pop(key, None) is None:
        params[outer] = {name: value for name, value in params[outer].items() if name != inner}
        if not params[outer]:
            del params[outer]


def _without_run(name: str) -> str | None:
    """An experiment named ppo_Hopper-v4_s0 is a run of the agent ppo."""
    hints = read_path(PurePosixPath(name))
    return hints.label if hints.environment or hints.seed is not None else name

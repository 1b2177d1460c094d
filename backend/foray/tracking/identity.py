"""Whether a script that gives a run's key is that run again."""

import json
import re
from collections.abc import Mapping
from typing import Any

from foray.catalog.tasks import canonical_environment, protocol_of, task_name
from foray.errors import Conflict
from foray.records import RunInfo
from foray.records.agent_settings import run_settings
from foray.text.wording import listed

_SEED = re.compile(r"(?i)(.*[_.-])?seed")
_PLACE_TO_RESUME = re.compile(
    r"""(?ix) (.*[_.-])? (
        (resume|restore|reload) ([_.-].*)?
      | (load|checkpoint|ckpt) ([_.-]?(model|from|path|file|dir|run|step|epoch))*
      | (model|weights|config|cfg|tmp|temp|scratch) [_.-]? (path|file|dir)
    ) | (.*\.)? (start|initial|global) [_-]? (step|epoch|episode|iter|iteration)"""
)


def identity_of(info: RunInfo) -> dict[str, Any]:
    """What must not change when a script starts again. Where it resumes or writes may."""
    environment, params = canonical_environment(info.environment, info.environment_params)
    params = run_settings(params)
    settings = run_settings(info.params).items()
    return (
        {"algorithm": info.algorithm, "label": info.label, "task": task_name(environment, params)}
        | {"seed": info.seed, "frames_per_step": info.frames_per_step}
        | {f"environment_params.{k}": v for k, v in protocol_of(environment, params).items()}
        | {f"params.{k}": v for k, v in settings if not _PLACE_TO_RESUME.fullmatch(k)}
        | _seeds(info.params, "params")
        | _seeds(info.environment_params, "environment_params")
    )


def differences(stored: dict[str, Any], new: RunInfo) -> list[str]:
    """How a run differs from an identity, in words.

    A script that gives no parameters, such as one that only evaluates, contradicts none, and need
    not repeat the label. Nor is a label compared where none is `stored`.
    """
    given = identity_of(new)
    if not new.params:
        given |= {name: value for name, value in stored.items() if name.startswith("params.")}
    if "label" not in stored or (not new.params and new.label == new.algorithm):
        given["label"] = stored.get("label")
    if None in (stored["frames_per_step"], new.frames_per_step):
        given["frames_per_step"] = stored["frames_per_step"]
    return [
        f"{name} ({_shown(stored, name)} there, {_shown(given, name)} here)"
        for name in sorted(stored | given)
        if stored.get(name) != given.get(name)
    ]


def require_same_run(holder: str, stored: dict[str, Any], new: RunInfo) -> None:
    """Refuse, naming each difference from the identity that is `stored` for `holder`."""
    if found := differences(stored, new):
        raise Conflict(
            f"{holder} has this key, and differs in {listed(found, 10)}. "
            "Give each run of an experiment its own key",
            field="key",
        )


def _seeds(params: Mapping[str, Any], path: str) -> dict[str, Any]:
    seeds: dict[str, Any] = {}
    for name, value in params.items():
        if isinstance(value, dict):
            seeds |= _seeds(value, f"{path}.{name}")
        elif _SEED.fullmatch(name):
            seeds[f"{path}.{name}"] = value
    return seeds


def _shown(values: dict[str, Any], name: str) -> str:
    value = values.get(name)
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)[:80]

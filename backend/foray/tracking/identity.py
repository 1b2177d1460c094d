"""Whether a script that gives a run's key is that run again."""

import json
from typing import Any

from foray.catalog.tasks import canonical_environment, protocol_of, task_name
from foray.errors import Conflict
from foray.records import RunInfo
from foray.records.settings import run_settings
from foray.text.wording import listed


def identity_of(info: RunInfo) -> dict[str, Any]:
    """What must not change when a script starts again. Paths, times and the like may."""
    environment, params = canonical_environment(info.environment, info.environment_params)
    params = run_settings(params)
    identity = {"algorithm": info.algorithm, "task": task_name(environment, params)}
    return (
        identity
        | {"seed": info.seed, "frames_per_step": info.frames_per_step}
        | {f"environment_params.{k}": v for k, v in protocol_of(environment, params).items()}
        | {f"params.{name}": value for name, value in run_settings(info.params).items()}
    )


def require_same_run(holder: str, stored: dict[str, Any], new: RunInfo) -> None:
    """Refuse, naming each difference from the identity that is `stored` for `holder`.

    A script that gives no parameters, such as one that only evaluates, contradicts none.
    """
    given = identity_of(new)
    if not new.params:
        given |= {name: value for name, value in stored.items() if name.startswith("params.")}
    if None in (stored["frames_per_step"], new.frames_per_step):
        given["frames_per_step"] = stored["frames_per_step"]
    differences = [
        f"{name} ({_shown(stored, name)} there, {_shown(given, name)} here)"
        for name in sorted(stored | given)
        if stored.get(name) != given.get(name)
    ]
    if differences:
        raise Conflict(
            f"{holder} has this key, and differs in {listed(differences, 10)}. "
            "Give each run of an experiment its own key",
            field="key",
        )


def _shown(values: dict[str, Any], name: str) -> str:
    value = values.get(name)
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)[:80]

"""Naming tasks, for runs of any source. An environment need not be in the catalogue."""

from collections.abc import Collection, Mapping
from typing import Any

from foray.catalog.entries import Facts
from foray.catalog.registry import find_environment
from foray.catalog.resolve import resolve_task
from foray.errors import InvalidInput
from foray.text.values import spell_params


def canonical_environment(name: str, params: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The catalogue's spelling of `name`, with the parameters that the given spelling implies."""
    found = find_environment(name)
    return (found[0].name, {**found[1], **params}) if found else (name, dict(params))


def task_name(environment: str, params: Mapping[str, Any], without: Collection[str] = ()) -> str:
    """Such as ``Pong`` or ``DeepSea(size=20)``."""
    shown = dict(params)
    if found := find_environment(environment):
        entry = found[0]
        defaults = {name: field.default for name, field in entry.params.model_fields.items()}
        shown = {
            name: value
            for name, value in {**defaults, **params}.items()
            if name not in entry.protocol_params
            and (name in entry.named_params or name not in defaults or value != defaults[name])
        }
    shown = {name: value for name, value in shown.items() if name not in without}
    return f"{environment}({spell_params(dict(sorted(shown.items())))})" if shown else environment


def protocol_of(environment: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """The known parts of how the game was played, such as sticky actions."""
    found = find_environment(environment)
    names = found[0].protocol_params if found else ()
    return {name: params[name] for name in names if name in params}


def task_facts(environment: str, params: Mapping[str, Any]) -> Facts | None:
    """The catalogue's facts, or None for a task that it does not hold."""
    try:
        return resolve_task(environment, params).facts
    except InvalidInput:
        return None

"""Looking up what can be run."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from foray.catalog import algorithms as built_in_algorithms
from foray.catalog import environments as built_in_environments
from foray.catalog import plugins
from foray.catalog.entries import AlgorithmEntry, EnvironmentEntry
from foray.catalog.plugins import fold
from foray.errors import InvalidInput, unknown


@cache
def algorithms() -> Mapping[str, AlgorithmEntry]:
    return plugins.with_plugins(built_in_algorithms.entries(), "foray.algorithms", AlgorithmEntry)


@cache
def _installed_environments() -> Mapping[str, EnvironmentEntry]:
    built_in = built_in_environments.entries()
    return plugins.with_plugins(built_in, "foray.environments", EnvironmentEntry)


def environments() -> Mapping[str, EnvironmentEntry]:
    extras = (found[0] for found in map(find_environment, plugins.extra_ids()) if found)
    return {**_installed_environments(), **{entry.name: entry for entry in extras}}


@cache
def _spellings() -> Mapping[str, tuple[EnvironmentEntry, Mapping[str, Any]]]:
    return {
        fold(spelling): (entry, implied)
        for entry in _installed_environments().values()
        for spelling, implied in {**entry.aliases, entry.name: {}}.items()
    }


def find_environment(name: str) -> tuple[EnvironmentEntry, Mapping[str, Any]] | None:
    """The entry that `name` means, in any letter case, with the parameters that it implies."""
    folded = fold(name)
    if found := _spellings().get(folded):
        return found
    # Only the operator's spelling is ever loaded, because a Gymnasium id can import a module.
    allowed = next((extra for extra in plugins.extra_ids() if fold(extra) == folded), None)
    entry = plugins.extra_environment(allowed) if allowed else None
    return (entry, {}) if entry else None


def get_environment(name: str) -> EnvironmentEntry:
    if found := find_environment(name):
        return found[0]
    if fold(name).startswith("minatar") and "MinAtar/Breakout" not in environments():
        raise InvalidInput(
            "MinAtar is not installed. Install Foray with its extra, as foray[minatar]",
            field="environment",
        )
    raise _unknown("environment", name, environments())


def get_algorithm(name: str) -> AlgorithmEntry:
    entry = algorithms().get(name) or algorithms().get(name.strip().lower())
    if entry is None:
        raise _unknown("algorithm", name, algorithms())
    return entry


def _unknown(kind: str, name: str, known: Iterable[str]) -> InvalidInput:
    left_out = (f" ({what} was left out: {why})" for what, why in plugins.failures.items())
    return InvalidInput(unknown(kind, name, known) + "".join(left_out), field=kind)

"""Looking up what can be run."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from foray.catalog import algorithms as built_in_algorithms
from foray.catalog import environments as built_in_environments
from foray.catalog.entries import AlgorithmEntry, EnvironmentEntry
from foray.errors import InvalidInput, unknown


@cache
def algorithms() -> Mapping[str, AlgorithmEntry]:
    return {entry.name: entry for entry in built_in_algorithms.entries()}


@cache
def environments() -> Mapping[str, EnvironmentEntry]:
    return {entry.name: entry for entry in built_in_environments.entries()}


def _fold(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in " _")


@cache
def _spellings() -> Mapping[str, tuple[EnvironmentEntry, Mapping[str, Any]]]:
    return {
        _fold(spelling): (entry, implied)
        for entry in environments().values()
        for spelling, implied in {**entry.aliases, entry.name: {}}.items()
    }


def find_environment(name: str) -> tuple[EnvironmentEntry, Mapping[str, Any]] | None:
    """The entry that `name` means, in any letter case, with the parameters that it implies."""
    return _spellings().get(_fold(name))


def get_environment(name: str) -> EnvironmentEntry:
    found = find_environment(name)
    if found is None:
        raise InvalidInput(unknown("environment", name, environments()), field="environment")
    return found[0]


def get_algorithm(name: str) -> AlgorithmEntry:
    entry = algorithms().get(name) or algorithms().get(name.strip().lower())
    if entry is None:
        raise InvalidInput(unknown("algorithm", name, algorithms()), field="algorithm")
    return entry

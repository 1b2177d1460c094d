"""Entries from outside Foray: installed plug-ins, and Gymnasium ids that the operator allows.

One that fails is logged and left out, so that it cannot take the service down.
"""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar

from foray.catalog.entries import AlgorithmEntry, EnvironmentEntry, Facts
from foray.records import Budget

Entry = TypeVar("Entry", AlgorithmEntry, EnvironmentEntry)

_PROBE_SECONDS = 60
_log = logging.getLogger(__name__)

failures: dict[str, str] = {}
"""Why each plug-in or Gymnasium id that was left out could not be loaded."""


def fold(name: str) -> str:
    """Names that fold alike mean the same."""
    return "".join(letter for letter in name.lower() if letter not in " _")


def _leave_out(what: str, cause: str) -> None:
    failures[what] = cause
    _log.warning("%s is left out: %s", what, cause)


def with_plugins(built_in: Iterable[Entry], group: str, kind: type[Entry]) -> dict[str, Entry]:
    """The built-in entries by name, then those of the entry points in `group`."""
    entries = {entry.name: entry for entry in built_in}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        try:
            entry = point.load()
            _check(entry, kind, entries.values())
        except (Exception, SystemExit) as error:
            _leave_out(f"plug-in {point.name}", f"{type(error).__name__}: {error}")
        else:
            entries[entry.name] = entry
    return entries


def _spellings(entry: AlgorithmEntry | EnvironmentEntry) -> set[str]:
    return {fold(name) for name in (entry.name, *getattr(entry, "aliases", ()))}


def _check(entry: object, kind: type[Entry], others: Iterable[Entry]) -> None:
    """Do now what listing the catalogue will do, so that a fault shows here instead."""
    if not isinstance(entry, kind):
        raise TypeError(f"expected a foray.catalog.{kind.__name__}, not {type(entry).__name__}")
    for other in others:
        if _spellings(entry) & _spellings(other):
            raise ValueError(f"its name is taken by {other.name}")
    entry.params.model_json_schema()
    defaults = entry.params()
    if isinstance(entry, EnvironmentEntry):
        if not isinstance(entry.facts(defaults), Facts):
            raise TypeError("`facts` must return a foray.catalog.Facts")
    else:
        for preset in entry.presets.values():
            entry.params.model_validate(preset.values)
        if missing := set(entry.default_presets.values()) - set(entry.presets):
            raise ValueError(f"it has no preset {missing.pop()!r}")


def extra_ids() -> list[str]:
    return os.environ.get("FORAY_EXTRA_ENVIRONMENTS", "").replace(",", " ").split()


@cache
def extra_environment(gymnasium_id: str) -> EnvironmentEntry | None:
    """Its facts come from another process: the server loads no simulator, and survives a crash."""
    command = [sys.executable, "-P", "-m", "foray_worker.envs.registered", gymnasium_id]
    what = f"{gymnasium_id} (FORAY_EXTRA_ENVIRONMENTS)"
    try:
        probe = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        _leave_out(what, f"it did not load within {_PROBE_SECONDS} s")
        return None
    if probe.returncode:
        last_line = probe.stderr.strip().rpartition("\n")[2]
        _leave_out(what, last_line or f"loading it ended with status {probe.returncode}")
        return None
    found = json.loads(probe.stdout)
    facts = Facts(
        observation_shape=(found["features"],),
        observation_dtype="float32",
        action_names=tuple(map(str, range(found["actions"]))),
        max_episode_steps=found["max_episode_steps"],
    )
    return EnvironmentEntry(
        name=gymnasium_id,
        family="gymnasium",
        description="A Gymnasium environment that this server's operator has allowed.",
        factory="foray_worker.envs.registered:make",
        facts=lambda params: facts,
        budget=Budget(steps=100_000),
    )

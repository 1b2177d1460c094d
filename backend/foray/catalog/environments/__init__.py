"""The built-in environments."""

from importlib.util import find_spec

from foray.catalog.entries import EnvironmentEntry
from foray.catalog.environments import atari, control, finite, minatar


def entries() -> list[EnvironmentEntry]:
    optional = minatar.ENTRIES if find_spec("minatar") else []
    return [*control.ENTRIES, *finite.ENTRIES, *optional, *atari.ENTRIES]

"""Counting, ordering and listing things for people."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e-?\d+)?)")


def natural(text: str) -> tuple[list[str | float], str]:
    """A sort key under which ``size=8`` comes before ``size=10``."""
    parts = _NUMBER.split(text.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)], text


def listed(names: Iterable[object], most: int = 6) -> str:
    shown = [*dict.fromkeys(map(str, names))]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""The built-in algorithms."""

from foray.catalog.algorithms import deep, linear
from foray.catalog.entries import AlgorithmEntry


def entries() -> list[AlgorithmEntry]:
    return [*deep.ENTRIES, *linear.ENTRIES]

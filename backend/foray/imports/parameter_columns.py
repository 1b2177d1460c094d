"""The columns of a table that hold its runs' parameters."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from foray.records import Floats, Integers


def filled_values(cells: Sequence[str], rows: Integers) -> set[str]:
    return {cells[row] for row in rows.tolist()} - {""}


def split_by(cells: Sequence[str], rows: Integers, steps: Floats) -> list[Integers]:
    """The rows of each value of a parameter, if those cover the same steps and so are several runs.

    A value that only changes along the way, as a decaying rate does, splits nothing.
    """
    if not 1 < len(filled_values(cells, rows)) <= len(rows) / 2:
        return [rows]
    groups = defaultdict(list)
    for row in rows.tolist():
        groups[cells[row]].append(row)
    parts = [np.array(group) for group in groups.values()]
    spans = np.array(sorted((np.fmin.reduce(steps[p]), np.fmax.reduce(steps[p])) for p in parts))
    return parts if (spans[1:, 0] < spans[:-1, 1]).any() else [rows]


def tells_runs_apart(cells: Sequence[str], runs: Iterable[tuple[Hashable, Integers]]) -> bool:
    """Whether a column has one value in each run, and not the same in all runs of an agent."""
    by_agent: dict[Hashable, set[str]] = defaultdict(set)
    for agent, rows in runs:
        values = filled_values(cells, rows)
        if len(values) > 1:
            return False
        # A value that is logged once, such as the time that the run took, is a result.
        if sum(bool(cells[row]) for row in rows.tolist()) > 1:
            by_agent[agent] |= values
    return any(len(values) > 1 for values in by_agent.values())

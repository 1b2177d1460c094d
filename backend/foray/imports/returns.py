"""Picking a run's returns from its named series, such as tags or columns."""

from collections.abc import Collection

import numpy as np

from foray.imports import columns
from foray.imports.drafts import Draft, Series
from foray.imports.paths import read_path
from foray.imports.schemas import Overrides
from foray.records import Phase


def likely_returns(names: Collection[str]) -> list[str]:
    return [name for name in names if columns.return_merit(name)]


def pick_returns(
    draft: Draft, named: dict[str, Series], given: str | None, field: str, overrides: Overrides
) -> None:
    """Give `draft` its returns, by the name `given` under the override `field` or by merit.

    The other series become its metrics.
    """
    file, usual = draft.files[0], read_path(draft.path).phase
    if draft.format == "tensorboard" and draft.path.name.lower() == "test":
        usual = "eval"
    chosen: dict[Phase, str] = {}
    likely = likely_returns(named)
    if given or not likely:
        name = columns.choose(given, [], named, file, field)
        chosen[columns.phase_of(name) or usual] = name
    else:
        phases: tuple[Phase, ...] = ("train", "eval")
        for phase in phases:
            own = [name for name in likely if (columns.phase_of(name) or usual) == phase]
            # A run's points are all episodes or all means, so the other kind stays a metric.
            for kind in map(columns.holds_means, chosen.values()):
                own = [name for name in own if columns.holds_means(name) == kind]
            most = max(map(columns.return_merit, own), default=0)
            if best := [name for name in own if columns.return_merit(name) == most]:
                chosen[phase] = columns.choose(None, best, named, file, field)
    first = next(iter(chosen.values()))
    if overrides.phase and len(chosen) == 1:
        chosen = {overrides.phase: first}
    draft.means = columns.holds_means(first)
    draft.returns = {phase: named[name] for phase, name in chosen.items()}
    # Means are kept as metrics too, for the case that a monitor's episodes take their place.
    draft.metrics = {n: s for n, s in named.items() if draft.means or n not in chosen.values()}
    for name, series in named.items():
        if columns.is_length(name) and not draft.means:
            for returns in draft.returns.values():
                if returns.length is None and np.array_equal(returns.x, series.x, equal_nan=True):
                    returns.length = series.value
                    draft.metrics.pop(name, None)


def is_counter(series: Series) -> bool:
    """Whether its x rises by ones, as rows, episodes and iterations do and steps hardly can."""
    x = series.x[np.isfinite(series.x)]
    return len(x) > 2 and float(np.median(np.diff(x))) == 1

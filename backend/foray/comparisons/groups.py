"""Sorting runs into groups: the seeds of one agent on one task."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from foray.catalog.tasks import protocol_of, task_name
from foray.records import Note
from foray.runs.tables import UNFINISHED, Run
from foray.series.lookup import Series
from foray.text.values import spell
from foray.text.wording import listed

UNSET = "unset"
_MOST_NAMES_GAINED = 3


@dataclass
class Group:
    task: str
    label: str
    selected: list[Run]
    runs: list[Run] = field(default_factory=list)
    """Those of the selected runs that are compared."""
    notes: list[Note] = field(default_factory=list)
    setting: dict[str, Any] = field(default_factory=dict)
    """The parameters that picked it out of a grid."""

    @property
    def algorithm(self) -> str:
        return self.selected[0].algorithm

    @property
    def params(self) -> dict[str, Any]:
        return self.selected[0].params

    @property
    def run_ids(self) -> list[int]:
        return [run.id for run in self.runs]

    @property
    def provisional(self) -> bool:
        return any(run.status in UNFINISHED for run in self.selected)


def protocol(run: Run) -> dict[str, Any]:
    """The known parts of how a run's game was played."""
    parts = protocol_of(run.environment, run.environment_params)
    parts.pop("protocol", None)
    return parts | ({"frames_per_step": run.frames_per_step} if run.frames_per_step else {})


def spelt(values: Mapping[str, Any], name: str) -> str:
    return spell(values[name]) if name in values else UNSET


def differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names whose values are not the same in all settings."""
    others = [setting for setting in settings[1:] if setting != settings[0]]
    distinct = [*settings[:1], *others] if others else []
    names = sorted({name for setting in distinct for name in setting})
    return [name for name in names if len({spelt(setting, name) for setting in distinct}) > 1]


def task_without(run: Run, pooled: Collection[str]) -> str:
    """The run's task, with the pooled parameters left out of its name."""
    if not any(name in run.environment_params or f"{name}=" in run.task for name in pooled):
        return run.task
    # task_name fills in defaults, so a pooled parameter is blanked and then cut from the name.
    name = task_name(run.environment, run.environment_params | dict.fromkeys(pooled, "\0"))
    for parameter in pooled:
        for spelling in (f", {parameter}=\0", f"{parameter}=\0, ", f"({parameter}=\0)"):
            name = name.replace(spelling, "")
    return name


def form_groups(runs: Iterable[Run], pooled: Collection[str]) -> list[Group]:
    """Runs that share a label but must not pool get labels that say how they differ."""
    cells: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        cells[task_without(run, pooled), run.label].append(run)
    variants = {cell: _variants(members) for cell, members in cells.items()}
    gained = {
        cell: dict(zip(found, _labels(cell[1], [*map(json.loads, found)]), strict=True))
        for cell, found in variants.items()
        if len(found) > 1
    }
    # A variant keeps its name on tasks where it is alone, so that it can be aggregated.
    known = {(cell[1], key): name for cell, names in gained.items() for key, name in names.items()}
    groups: dict[tuple[str, str], Group] = {}
    for (task, label), found in variants.items():
        for key, members in found.items():
            name = gained.get((task, label), {}).get(key) or known.get((label, key), label)
            while name != label and ((task, name) in cells or (task, name) in groups):
                name += "′"
            groups[task, name] = Group(task, name, members)
    return list(groups.values())


def choose_runs(group: Group, series_by_run: Mapping[int, Series], asked: Collection[str]) -> None:
    """Fill in the group's compared runs, and note the others. `asked` is the status filter."""
    with_data = [run for run in group.selected if run.id in series_by_run]
    chosen = [run for run in with_data if run.status == "succeeded"] or [
        run for run in with_data if run.status in UNFINISHED
    ]
    for status in ("failed", "cancelled"):
        if status in asked:
            chosen += (run for run in with_data if run.status == status)
        elif ids := [run.id for run in group.selected if run.status == status]:
            group.notes.append(
                Note(code=f"{status}_runs", message=f"{status} {_runs(ids)} left out")
            )
    seeds: dict[object, Run] = {}
    alike: Counter[object] = Counter()
    for run in sorted(chosen, key=lambda run: (-series_by_run[run.id].last_step, run.id)):
        if run.trained_by_foray and run.seed is not None:
            seeds.setdefault((run.task, run.seed), run)
        else:
            # Within one experiment, two seeds may well have given the same points.
            alike[run.experiment_id, (content := _content(run))] += 1
            seeds.setdefault((content, alike[run.experiment_id, content]), run)
    group.runs = sorted(seeds.values(), key=lambda run: run.id)
    if repeats := sorted({run.id for run in chosen}.difference(group.run_ids)):
        message = f"a seed that appears twice counts once, so {_runs(repeats)} left out"
        group.notes.append(Note(code="duplicate_seed", message=message))
    group.notes += _remarks(group, series_by_run)


def _content(run: Run) -> object:
    """What a logged or imported run shares with its copies in other experiments."""
    if "logged" in (run.source, run.origin) and run.key:
        return run.key, run.started_at
    return (run.task, run.seed, run.fingerprint) if run.fingerprint else run.id


def _remarks(group: Group, series_by_run: Mapping[int, Series]) -> Iterable[Note]:
    empty = [
        run.id
        for run in group.selected
        if run.status == "succeeded" and run.id not in series_by_run
    ]
    if not group.runs:
        yield Note(code="no_data", message="no run has data to compare")
    elif empty:
        yield Note(code="no_data", message=f"{_runs(empty)} left out for want of data")
    if group.provisional:
        yield Note(code="provisional", message="some runs are unfinished, so figures may change")
    names = differing([run.params for run in group.runs])
    if names := [name for name in names if name != "seed"]:
        message = f"runs pooled under one label differ in {listed(names)}"
        yield Note(code="parameters_differ", message=message)
    external = [run for run in group.runs if not run.trained_by_foray]
    if len(experiments := sorted({run.experiment_id for run in external})) > 1:
        message = (
            f"runs of experiments {listed(experiments)} pool as seeds, since they share a label. "
            "If they are different agents, rename one"
        )
        yield Note(code="experiments_pooled", message=message)
    seeds = Counter((run.task, run.seed) for run in external if run.seed is not None)
    if repeated := sorted({seed for (_, seed), count in seeds.items() if count > 1}):
        message = f"several runs have the seed {listed(repeated)}, and each counts as a seed"
        yield Note(code="duplicate_seed", message=message)


def _runs(ids: Sequence[int]) -> str:
    return f"run {ids[0]} is" if len(ids) == 1 else f"runs {listed(ids, 20)} are"


def _variants(runs: list[Run]) -> dict[str, list[Run]]:
    """One label's runs on one task, by what must agree for them to pool, as JSON."""
    found: dict[str, list[Run]] = defaultdict(list)
    key, before = "", None
    for run in runs:
        identity = {"source": "external"}
        if run.trained_by_foray:
            identity = {"algorithm": run.algorithm, **run.params, **protocol(run)}
        if identity != before:
            key, before = json.dumps(identity, sort_keys=True), identity
        found[key].append(run)
    return found


def _labels(label: str, identities: list[dict[str, Any]]) -> list[str]:
    trained = [identity for identity in identities if "algorithm" in identity]
    names = differing(trained)
    if len(names) > _MOST_NAMES_GAINED:
        names = _telling(trained, names)
    labels = []
    for identity in identities:
        shown = names if "algorithm" in identity else ["source"]
        gain = ", ".join(f"{name}={spelt(identity, name)}" for name in shown)
        stem = f"{label[:-1]}, " if label.endswith(")") and "=" in label else f"{label}("
        labels.append(f"{stem}{gain})" if gain else label)
    return labels


def _telling(identities: list[dict[str, Any]], names: list[str]) -> list[str]:
    """A few of the names, enough to tell all identities apart."""

    def told_apart(some: list[str]) -> int:
        return len({tuple(spelt(identity, name) for name in some) for identity in identities})

    chosen: list[str] = []
    while len(chosen) < _MOST_NAMES_GAINED or told_apart(chosen) < len(identities):
        rest = [name for name in names if name not in chosen]
        if not rest:
            break
        chosen.append(max(rest, key=lambda name: told_apart([*chosen, name])))
    return sorted(chosen)

"""Which of a line's runs count: one for each seed, and what became of the seeds that have none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from enum import IntEnum

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.comparisons.groups import Group
from foray.comparisons.lines import differing
from foray.records.divergence import DIVERGED
from foray.runs.tables import UNFINISHED, Attempt, Run
from foray.series.lookup import Series, fetch
from foray.series.packing import VALUE
from foray.text.wording import listed


class _Fate(IntEnum):
    """Of several runs of one seed, the one whose fate comes first stands for it."""

    FINISHED = 0
    FAILED = 1
    TRAINING = 2
    LEFT_OUT = 3
    NO_DATA = 4


def choose_runs(
    session: Session, groups: Sequence[Group], series: Mapping[int, Series], asked: Collection[str]
) -> None:
    """Fill in each group's runs, and note the others. `asked` is the status filter."""
    lost = lost_runs(session, [run for group in groups for run in group.selected])
    contents = _contents(session, groups, series)
    for group in groups:
        fates = {run: _fate(run, run.id in series, run.id in lost, asked) for run in group.selected}
        by_fate = _one_per_seed(group, fates, series, contents)
        group.seeds = sum(map(len, by_fate.values()))
        group.failed, group.left_out = by_fate[_Fate.FAILED], by_fate[_Fate.LEFT_OUT]
        chosen = (by_fate[_Fate.FINISHED] or by_fate[_Fate.TRAINING]) + group.failed
        group.without_points = [run for run in group.failed if run.id not in series]
        group.runs = sorted(chosen, key=lambda run: run.id)
        _note_absent(group, [*group.left_out, *by_fate[_Fate.NO_DATA]], lost)
        _note_present(group)


def named(runs: Sequence[Run]) -> str:
    return f"run{'s' * (len(runs) > 1)} {listed(sorted(run.id for run in runs), 12)}"


def lost_runs(session: Session, runs: Sequence[Run]) -> set[int]:
    """The failed runs whose machine was at fault: it crashed, or the script went silent."""
    failed = [run for run in runs if run.status == "failed"]
    if not failed:
        return set()
    attempts = select(Attempt.run_id, Attempt.outcome).order_by(Attempt.number)
    rows = session.execute(attempts.where(Attempt.run_id.in_([run.id for run in failed])))
    last = {row.run_id: row.outcome for row in rows}
    return {
        run.id for run in failed if run.lease_expires_at or last.get(run.id) in ("crashed", "lost")
    }


def _fate(run: Run, has_data: bool, lost: bool, asked: Collection[str]) -> _Fate:
    # It may have failed before the first point of the series that is compared.
    diverged = any(note["code"] == DIVERGED for note in run.warnings)
    if diverged or (run.status == "failed" and not lost and (has_data or run.step)):
        return _Fate.FAILED
    if not has_data:
        return _Fate.NO_DATA
    if run.status in UNFINISHED:
        return _Fate.TRAINING
    return _Fate.FINISHED if run.status in ("succeeded", *asked) else _Fate.LEFT_OUT


def _contents(
    session: Session, groups: Sequence[Group], series: Mapping[int, Series]
) -> dict[int, Hashable]:
    """By run, its points, where it could be a copy: of a run with its own seed, or with none.

    Flat series are left out: two seeds that never earn a reward give the same points.
    """
    alike: dict[Hashable, list[Run]] = defaultdict(list)
    for place, group in enumerate(groups):
        for run in group.selected:
            if own := series.get(run.id):
                sealed = own.digest.directory.tobytes()
                alike[place, run.task, run.score, own.points, own.last_step, sealed].append(run)
    suspects = [
        (run, summary)
        for summary, runs in alike.items()
        if runs[1:] and len({run.seed for run in runs} - {None}) < len(runs)
        for run in runs
    ]
    tails = fetch(session, [series[run.id].span(series[run.id].last_step) for run, _ in suspects])
    return {
        run.id: (summary, tail.points.tobytes())
        for (run, summary), tail in zip(suspects, tails, strict=True)
        if np.ptp(tail.points[VALUE]) > 0
    }


def _one_per_seed(
    group: Group,
    fates: Mapping[Run, _Fate],
    series: Mapping[int, Series],
    contents: Mapping[int, Hashable],
) -> dict[_Fate, list[Run]]:
    def precedence(run: Run) -> tuple[int, int, int]:
        return fates[run], -series[run.id].last_step if run.id in series else 0, run.id

    kinds = [group.settings[run.id] for run in group.selected]
    seeds = {contents.get(run.id): run.seed for run in group.selected if run.seed is not None}
    copies: dict[Hashable, Hashable] = {}
    chosen: dict[Hashable, Run] = {}
    repeats, alike = [], Counter[Hashable]()
    for run in sorted(group.selected, key=precedence):
        content = contents.get(run.id)
        number = seeds.get(content) if content and run.seed is None else run.seed
        if number is not None:
            # A line that the user has pooled may hold one seed under several settings.
            seed: Hashable = run.task, number, kinds.index(group.settings[run.id])
            seed = copies.setdefault((number, content), seed) if content else seed
        elif content:
            seed = content
        else:
            alike[run.experiment_id, (origin := _origin(run))] += 1
            seed = origin, alike[run.experiment_id, origin]
        if (
            chosen.setdefault(seed, run) is not run
            and fates[run] == fates[chosen[seed]] < _Fate.LEFT_OUT
        ):
            repeats.append(run)
    if repeats:
        message = "a seed or a copy that appears twice counts once, with its longest run"
        group.note("duplicate_seed", f"{message}, which leaves out {named(repeats)}")
    return {fate: [run for run in chosen.values() if fates[run] == fate] for fate in _Fate}


def _origin(run: Run) -> Hashable:
    """What a logged or imported run shares with its copies in other experiments."""
    if "logged" in (run.source, run.origin) and run.key:
        return run.key, run.started_at
    return (run.task, run.fingerprint) if run.fingerprint else run.id


def _note_absent(group: Group, absent: Sequence[Run], lost: Collection[int]) -> None:
    reasons: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in absent:
        if run.status == "cancelled":
            reasons["cancelled_runs", "cancelled"].append(run)
        elif run.id in lost:
            reasons["failed_runs", "lost to a machine's fault"].append(run)
        elif run.status == "failed":
            reasons["failed_runs", "failed before giving a result"].append(run)
        elif run.status == "succeeded" and group.runs:
            reasons["runs_without_data", "without data"].append(run)
    for (code, why), runs in reasons.items():
        used = f"{len(group.runs)} of {group.seeds} seeds are compared"
        group.note(code, f"{used}. Left out, {why}: {named(runs)}")
    if not group.runs:
        group.note("no_data", "no run has data to compare")


def _note_present(group: Group) -> None:
    if group.provisional:
        group.note("provisional", "some runs are unfinished, so figures may change")
    if names := differing([group.settings[run.id] for run in group.runs]):
        group.note(
            "parameters_differ", f"runs that were pooled on request differ in {listed(names)}"
        )
    external = {run.experiment_id for run in group.runs if not run.trained_by_foray}
    if len(external) > 1:
        group.note(
            "experiments_pooled",
            f"runs of experiments {listed(sorted(external))} pool as seeds, since nothing that is "
            "stored tells them apart. If they are different agents, rename one",
        )
    warnings = {(note["code"], note["message"]): 0 for run in group.drawn for note in run.warnings}
    for code, message in warnings:
        if code != DIVERGED:
            group.note(code, message.removesuffix("."))

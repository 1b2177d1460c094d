"""Runs that are trained elsewhere: opening, logging and finishing them."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from typing import get_args

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.errors import Conflict
from foray.experiments.service import open_experiment
from foray.infra.db import now
from foray.records import Episodes, Phase, Points, RunRecord
from foray.runs.points import add_points, drop_points_after
from foray.runs.schemas import RunOut
from foray.runs.service import get_run, run_columns
from foray.runs.tables import Run
from foray.series.tables import episodes as episode_rows
from foray.tracking.schemas import (
    Finish,
    Log,
    Logged,
    LoggedEpisode,
    LoggedMetric,
    Opened,
    Opening,
    Position,
)

QUIET_LEASE_SECONDS = 86_400.0
"""The lease of a writer that promises no heartbeats."""


def open_run(session: Session, request: Opening, lease: float, caller: str | None) -> Opened:
    """Make a run, or hand the run of that key to a new writer and fence the earlier one."""
    experiment = open_experiment(session, request.experiment, caller)
    new = Run(**run_columns(request.describe()), experiment_id=experiment.id, attempt=0)
    run = _find(session, experiment.id, request.key) if request.key else None
    if run is None:
        run = new
        run.created_by, run.started_at = caller, now(session)
        session.add(run)
        session.flush()
    else:
        _take_over(run, new)
        if request.from_step is not None:
            # Step 0 means from the very start, so what was logged at step 0 goes too.
            drop_points_after(session, run, request.from_step or -1)
    run.attempt += 1
    _set_running(run)
    phases = {phase: _position(session, run, phase) for phase in get_args(Phase)}
    run.elapsed = max(position.elapsed for position in phases.values())
    seconds = _extend_lease(session, run, lease, request.heartbeat)
    return Opened(**dict(RunOut.model_validate(run)), phases=phases, lease_seconds=seconds)


def log(session: Session, run_id: int, request: Log, lease: float) -> Logged:
    """Points are kept even once the run has ended, so a late batch is not lost."""
    run = _held_run(session, run_id, request.attempt)
    if _lapsed(run):
        _set_running(run)
    # First, so that the run's row is written once.
    seconds = _extend_lease(session, run, lease, request.heartbeat)
    _add(session, run, _episodes(request.episodes), _metrics(request.metrics))
    return Logged(status=run.status, step=run.step, episodes=run.episodes, lease_seconds=seconds)


def finish(session: Session, run_id: int, request: Finish) -> Run:
    """A run that has ended stays as it ended, unless only its silence failed it."""
    run = _held_run(session, run_id, request.attempt)
    if run.status == "running" or _lapsed(run):
        run.status, run.error, run.step = request.status, request.error, max(run.step, request.step)
        run.finished_at, run.lease_expires_at = now(session), None
    return run


def complete(session: Session, run: Run, record: RunRecord) -> None:
    """Add to a locked run what its client saved for want of a server. Safe to repeat."""
    episodes = {}
    for phase, saved in record.episodes.items():
        last = _position(session, run, phase)
        # The folder has its own numbering. Clock readings, which the client keeps a microsecond
        # apart, tell the episodes of one step from each other.
        tied = (saved.step == last.step) & (saved.elapsed > last.elapsed + 5e-7)
        later = saved[(saved.step > last.step) | tied] if last.next_index else saved
        episodes[phase] = replace(later, index=last.next_index + np.arange(len(later)))
    superseded = run.step > record.info.step and not any(episodes.values())
    _add(session, run, episodes, record.metrics)
    info = record.info
    if info.finished_at and not superseded and (run.status == "running" or _lapsed(run)):
        run.status, run.error, run.step = info.status, info.error, max(run.step, info.step)
        run.finished_at, run.lease_expires_at = info.finished_at, None


def _find(session: Session, experiment_id: int, key: str) -> Run | None:
    found = select(Run).where(Run.experiment_id == experiment_id, Run.key == key, ~Run.hidden)
    return session.scalar(found.order_by(Run.id.desc()).limit(1).with_for_update(key_share=True))


def _take_over(run: Run, new: Run) -> None:
    """What people may have edited, such as the label, stays."""
    if run.source != "logged":
        raise Conflict(f"run {run.id} has this key, and it was {run.source}", field="key")
    if (run.algorithm, run.task, run.seed) != (new.algorithm, new.task, new.seed):
        raise Conflict(
            f"run {run.id} has this key, and it is {run.algorithm} on {run.task} with seed "
            f"{run.seed}. Give each run of an experiment its own key",
            field="key",
        )
    run.host, run.device, run.versions = new.host, new.device, new.versions
    if new.budget_steps or new.budget_episodes:
        run.budget_steps, run.budget_episodes = new.budget_steps, new.budget_episodes


def _held_run(session: Session, run_id: int, attempt: int | None) -> Run:
    run = get_run(session, run_id, lock=True)
    if run.source != "logged":
        raise Conflict(f"run {run_id} was {run.source}. Only a run from POST /runs takes logs")
    if attempt not in (None, run.attempt):
        raise Conflict(
            f"run {run_id} was opened again, and now belongs to attempt {run.attempt}",
            field="attempt",
        )
    return run


def _lapsed(run: Run) -> bool:
    """Failed by its silence: finishing, unlike expiry, gives the lease back."""
    return run.status == "failed" and run.lease_expires_at is not None


def _set_running(run: Run) -> None:
    run.status, run.error, run.finished_at = "running", None, None


def _extend_lease(session: Session, run: Run, lease: float, heartbeat: bool) -> float:
    seconds = lease if heartbeat else max(lease, QUIET_LEASE_SECONDS)
    if run.status == "running":
        run.lease_expires_at = now(session) + timedelta(seconds=seconds)
    return seconds


def _position(session: Session, run: Run, phase: Phase) -> Position:
    row = episode_rows.c
    stored = select(row["index"], row.step, row.elapsed).where(
        row.run_id == run.id, row.phase == phase
    )
    last = session.execute(stored.order_by(row["index"].desc()).limit(1)).first()
    if last is None:
        return Position()
    return Position(next_index=last[0] + 1, step=last.step, elapsed=last.elapsed or 0.0)


def _episodes(given: list[LoggedEpisode]) -> dict[Phase, Episodes]:
    by_phase: dict[Phase, list[LoggedEpisode]] = defaultdict(list)
    for row in given:
        by_phase[row.get("phase", "train")].append(row)
    return {
        phase: Episodes(
            np.array([row["index"] for row in rows], np.int64),
            np.array([row["step"] for row in rows], np.int64),
            np.array([row["return"] for row in rows], np.float64),
            np.array([row.get("length") for row in rows], np.float64),
            np.array([row.get("elapsed") for row in rows], np.float64),
        )
        for phase, rows in by_phase.items()
    }


def _metrics(given: list[LoggedMetric]) -> dict[str, Points]:
    by_name: dict[str, list[LoggedMetric]] = defaultdict(list)
    for row in given:
        by_name[row["name"]].append(row)
    return {
        name: Points(
            np.array([row["step"] for row in rows], np.int64),
            np.array([row["value"] for row in rows], np.float64),
        )
        for name, rows in by_name.items()
    }


def _add(
    session: Session, run: Run, episodes: dict[Phase, Episodes], metrics: dict[str, Points]
) -> None:
    episodes = {phase: batch for phase, batch in episodes.items() if len(batch)}
    # A heartbeat leaves the revision alone, so that dashboards' caches stay good.
    if episodes or metrics:
        run.elapsed = max(run.elapsed, add_points(session, run, episodes, metrics))

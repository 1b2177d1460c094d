"""An experiment's runs one at a time, so that no transaction stays open while a client reads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import select

from foray.exports.archive import RunHistory
from foray.exports.history import read_history
from foray.infra.db import Database
from foray.records import Episodes, Phase, Points
from foray.records.folder import protect_cell
from foray.runs.tables import Artifact, Run
from foray.series import read

Row = Sequence[object]


@dataclass(frozen=True)
class Snapshot:
    """One run as it was at one moment."""

    run: Run
    episodes: dict[Phase, Episodes]
    metrics: dict[str, Points]
    artifacts: Sequence[Artifact]
    history: RunHistory

    def episode_rows(self) -> Iterator[Row]:
        """As a run folder's episodes.csv has them."""
        for phase, batch in self.episodes.items():
            columns = batch.index, batch.step, batch.returns, batch.length, batch.elapsed
            for index, step, value, length, elapsed in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                whole = None if math.isnan(length) else int(length)
                yield phase, index, step, value, whole, None if math.isnan(elapsed) else elapsed

    def metric_rows(self) -> Iterator[Row]:
        """As a run folder's metrics.csv has them."""
        for name, points in self.metrics.items():
            cell = protect_cell(name)
            for step, value in zip(points.step.tolist(), points.value.tolist(), strict=True):
                yield cell, step, value


def snapshots(
    db: Database,
    experiment_id: int,
    *,
    episodes: bool = True,
    metrics: bool = True,
    trials: bool = True,
) -> Iterator[Snapshot]:
    with db.read() as session:
        visible = select(Run.id).where(Run.experiment_id == experiment_id, ~Run.hidden)
        # One that awaits its search has no points, and not yet its true parameters.
        visible = visible.where(~Run.awaits_search)
        visible = visible if trials else visible.where(Run.trial.is_(None))
        run_ids = session.scalars(visible.order_by(Run.id)).all()
    phases: tuple[Phase, ...] = get_args(Phase) if episodes else ()
    for run_id in run_ids:
        with db.read() as session:
            run = session.get(Run, run_id)
            if run is None or run.hidden:
                continue
            names = read.metric_names(session, [run_id]) if metrics else []
            snapshot = Snapshot(
                run,
                {phase: read.read_episodes(session, run_id, phase) for phase in phases},
                {name: read.read_metric(session, run_id, name) for name in names},
                session.scalars(select(Artifact).where(Artifact.run_id == run_id)).all(),
                read_history(session, run),
            )
        yield snapshot

"""Reading points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foray.records import Episodes, Phase, Points
from foray.series.tables import episodes as episode_rows
from foray.series.tables import metrics as metric_rows

E, M = episode_rows.c, metric_rows.c


class Summary(NamedTuple):
    """Where a run's training episodes have got to."""

    episodes: int
    last_step: int
    score: float | None


def summarise(session: Session, run_id: int, already_means: bool) -> Summary:
    mine = E.run_id == run_id, E.phase == "train"
    count, step = session.execute(select(func.count(), func.max(E.step)).where(*mine)).one()
    last = session.scalars(
        select(E["return"])
        .where(*mine)
        .order_by(E["index"].desc())
        .limit(1 if already_means else 100)
    ).all()
    return Summary(count, step or 0, float(np.mean(last)) if last else None)


def read_episodes(
    session: Session, run_id: int, phase: Phase, *, after: int = -1, limit: int | None = None
) -> Episodes:
    """The episodes whose index is above `after`."""
    rows = session.execute(
        select(E["index"], E.step, E["return"], E.length, E.elapsed)
        .where(E.run_id == run_id, E.phase == phase, E["index"] > after)
        .order_by(E["index"])
        .limit(limit)
    ).all()
    t = np.array([tuple(row) for row in rows], np.float64).reshape(-1, 5).T
    return Episodes(t[0].astype(np.int64), t[1].astype(np.int64), t[2], t[3], t[4])


def metric_names(session: Session, run_ids: Sequence[int]) -> list[str]:
    return sorted(session.scalars(select(M.name).where(M.run_id.in_(run_ids)).distinct()))


def read_metric(
    session: Session, run_id: int, name: str, *, after: int = -1, limit: int | None = None
) -> Points:
    """The values at steps above `after`."""
    rows = session.execute(
        select(M.step, M.value)
        .where(M.run_id == run_id, M.name == name, M.step > after)
        .order_by(M.step)
        .limit(limit)
    ).all()
    t = np.array([tuple(row) for row in rows], np.float64).reshape(-1, 2).T
    return Points(t[0].astype(np.int64), t[1])

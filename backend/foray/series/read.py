"""Reading points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.records import Episodes, Phase, Points
from foray.series import tables
from foray.series.lookup import find_tails
from foray.series.packing import METRIC_PREFIX, SCORE_WINDOW, STEP, TOTAL, VALUE, Segment

E, M, S = tables.episodes.c, tables.metrics.c, tables.series.c


class Summary(NamedTuple):
    """Where a run's training episodes have got to."""

    episodes: int
    last_step: int
    score: float | None


def summarise(session: Session, run_id: int, already_means: bool) -> Summary:
    found = find_tails(session, run_id, ["train"])
    return summary_at(found["train"][1], already_means) if found else Summary(0, 0, None)


def summary_at(end: Segment, already_means: bool) -> Summary:
    """From the last stretch of a run's training episodes."""
    window = 1 if already_means else SCORE_WINDOW
    score = end.points[VALUE, -window:].repeat(end.counts[-window:])[-window:].mean()
    return Summary(int(end.points[TOTAL, -1]), int(end.points[STEP, -1]), float(score))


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
    keys = session.scalars(select(S.key).where(S.run_id.in_(run_ids)).distinct())
    return sorted(key.removeprefix(METRIC_PREFIX) for key in keys if key.startswith(METRIC_PREFIX))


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

"""Writing points. The caller holds the run's row lock, so one run has one writer at a time."""

import math
from collections.abc import Mapping

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from foray.records import Episodes, Phase, Points
from foray.series.tables import episodes as episode_rows
from foray.series.tables import metrics as metric_rows

E, M = episode_rows.c, metric_rows.c


def append_episodes(session: Session, run_id: int, phase: Phase, episodes: Episodes) -> None:
    """Add episodes. One whose index is stored already is skipped, so a repeat is harmless."""
    if not len(episodes):
        return
    stored = set(
        session.scalars(
            select(E["index"]).where(
                E.run_id == run_id, E.phase == phase, E["index"] >= int(episodes.index[0])
            )
        )
    )
    columns = episodes.index, episodes.step, episodes.returns, episodes.length, episodes.elapsed
    rows = [
        {"run_id": run_id, "phase": phase, "index": i, "step": s, "return": r}
        | {"length": None if math.isnan(n) else int(n), "elapsed": None if math.isnan(t) else t}
        for i, s, r, n, t in zip(*(column.tolist() for column in columns), strict=True)
        if i not in stored
    ]
    if rows:
        session.execute(insert(episode_rows), rows)


def append_metrics(session: Session, run_id: int, metrics: Mapping[str, Points]) -> None:
    """Add values. A later value for the same name and step replaces the earlier one."""
    for name, points in metrics.items():
        steps = points.step.tolist()
        session.execute(
            delete(metric_rows).where(M.run_id == run_id, M.name == name, M.step.in_(steps))
        )
        session.execute(
            insert(metric_rows),
            [
                {"run_id": run_id, "name": name, "step": step, "value": value}
                for step, value in zip(steps, points.value.tolist(), strict=True)
            ],
        )


def truncate(session: Session, run_id: int, step: int) -> None:
    """Remove every point past `step`. With -1, remove all."""
    session.execute(delete(episode_rows).where(E.run_id == run_id, E.step > step))
    session.execute(delete(metric_rows).where(M.run_id == run_id, M.step > step))


def purge_some(session: Session, run_id: int) -> bool:
    """Remove a short batch of a deleted run's points. True once none is left."""
    truncate(session, run_id, -1)
    return True

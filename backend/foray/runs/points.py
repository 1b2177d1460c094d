"""Changing a run's points together with its summary. The caller holds the run's row lock."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy.orm import Session

from foray.records import Episodes, Phase, Points
from foray.runs.tables import Run
from foray.series import read, write
from foray.series.packing import ELAPSED, STEP


def add_points(
    session: Session, run: Run, episodes: Mapping[Phase, Episodes], metrics: Mapping[str, Points]
) -> float:
    """Safe to repeat. Gives the latest clock reading of the episodes' series that grew, or 0."""
    elapsed = 0.0
    for phase, batch in episodes.items():
        # Only what was stored counts: an episode that is skipped may claim any step or time.
        end = write.append_episodes(session, run.id, phase, batch)
        if not end:
            continue
        run.step = max(run.step, int(end.points[STEP, -1]))
        elapsed = float(np.fmax.reduce(end.points[ELAPSED], initial=elapsed))
        if phase == "train":
            run.episodes, _, run.score = read.summary_at(end, run.already_means)
    write.append_metrics(session, run.id, metrics)
    run.step = max([run.step, *(int(new.step.max()) for new in metrics.values() if len(new))])
    run.mark_changed()
    return elapsed


def drop_points_after(session: Session, run: Run, step: int) -> None:
    """Remove the episodes and metrics past `step`. With -1, remove all."""
    write.truncate(session, run.id, step)
    run.step = max(min(run.step, step), 0)
    summarise(session, run)
    run.mark_changed()


def summarise(session: Session, run: Run) -> None:
    """Work out the count of episodes and the score from what is stored."""
    run.episodes, _, run.score = read.summarise(session, run.id, run.already_means)


def repack(session: Session, run_id: int, phase: Phase) -> None:
    """Pack a series again from its rows, and with it work out the run's score."""
    write.repack(session, run_id, phase)
    if run := session.get(Run, run_id):
        summarise(session, run)
        run.mark_changed()

"""Changing a run's points together with its summary. The caller holds the run's row lock."""

from collections.abc import Mapping

from sqlalchemy.orm import Session

from foray.records import Episodes, Phase, Points
from foray.runs.tables import Run
from foray.series import read, write


def add_points(
    session: Session, run: Run, episodes: Mapping[Phase, Episodes], metrics: Mapping[str, Points]
) -> None:
    """Safe to repeat."""
    for phase, batch in episodes.items():
        end = write.append_episodes(session, run.id, phase, batch)
        if end and phase == "train":
            run.episodes, _, run.score = read.summary_at(end, run.already_means)
    write.append_metrics(session, run.id, metrics)
    batches: list[Episodes | Points] = [*episodes.values(), *metrics.values()]
    run.step = max([run.step, *(int(batch.step.max()) for batch in batches if len(batch))])
    run.revision += 1


def drop_points_after(session: Session, run: Run, step: int) -> None:
    """Remove the episodes and metrics past `step`. With -1, remove all."""
    write.truncate(session, run.id, step)
    run.step = max(min(run.step, step), 0)
    summarise(session, run)
    run.revision += 1


def summarise(session: Session, run: Run) -> None:
    """Work out the count of episodes and the score from what is stored."""
    run.episodes, _, run.score = read.summarise(session, run.id, run.already_means)

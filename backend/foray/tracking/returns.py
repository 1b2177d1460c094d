"""Storing a logged run's points, and keeping its warnings true to its returns."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.records import Episodes, Note, Phase, Points, divergence
from foray.records.divergence import LEFT_OUT, RETURN
from foray.records.points import joined
from foray.runs.points import add_points, summarise
from foray.runs.tables import Run
from foray.series import read, write
from foray.series.tables import episodes as episode_rows
from foray.tracking.schemas import Position, Start
from foray.tracking.tables import Writer

_MISSING = "episodes_missing"
_CODES = (*divergence.CODES, _MISSING)


def store(
    session: Session,
    run: Run,
    writer: Writer,
    episodes: Mapping[Phase, Episodes],
    metrics: Mapping[str, Points],
) -> None:
    """Add points to a locked run. Safe to repeat."""
    finite: dict[Phase, Episodes] = {}
    metrics = dict(metrics)
    for phase, batch in episodes.items():
        finite[phase], others = divergence.split_finite(batch)
        if len(others):
            metrics[LEFT_OUT[phase]] = others
    if "train" in episodes and writer.returns_from_metric:
        writer.returns_from_metric = False
        _drop_training_episodes(session, run)
    if len(finite.get("eval", ())):
        finite["eval"] = _with_late_ones_in_place(session, run, finite["eval"])
    run.elapsed = max(run.elapsed, add_points(session, run, finite, metrics))

    doubtful = not metrics.keys().isdisjoint(LEFT_OUT.values())
    if RETURN in metrics and (writer.returns_from_metric or not run.episodes):
        writer.returns_from_metric = True
        _mirror_returns(session, run, int(metrics[RETURN].step.min()))
        doubtful |= not divergence.is_finite(metrics[RETURN].value).all()
    if "train" in episodes:
        doubtful |= episodes["train"].index.max() >= run.episodes
    if doubtful or any(warning["code"] in _CODES for warning in run.warnings):
        review(session, run, writer)


def review(session: Session, run: Run, writer: Writer) -> None:
    """Work out again the warnings that follow from the stored returns."""
    ends = {phase: position(session, run, phase) for phase in LEFT_OUT}
    left_out = {phase: read.read_metric(session, run.id, LEFT_OUT[phase]).step for phase in ends}
    last_finite = {phase: end.step for phase, end in ends.items()}
    if writer.returns_from_metric:
        # Only the end counts: a mean over no episodes is NaN, and many scripts log that.
        after = ends["train"].step if run.episodes else -1
        left_out["train"] = read.read_metric(session, run.id, RETURN, after=after, limit=1).step
    notes = [divergence.judge(left_out, last_finite)]
    if (missing := ends["train"].next_index - run.episodes - len(left_out["train"])) > 0:
        message = (
            f"{missing:,} of its first {ends['train'].next_index:,} episodes never arrived, or "
            "were lost when a backup was restored. Its curve is a straight line across them."
        )
        notes.append(Note(code=_MISSING, message=message))
    for first, last in _holes(session, run):
        message = (
            f"Its script went on from step {last:,}, but nothing had arrived after step {first:,}. "
            "Its curve and its area only guess at what lies between."
        )
        notes.append(Note(code=_MISSING, message=message))
    others = [warning for warning in run.warnings if warning["code"] not in _CODES]
    run.warnings = [*others, *(note.model_dump() for note in notes if note)]


def is_hole(session: Session, run: Run, step: int) -> bool:
    """Whether going on from `step` skips more than an episode or so, and over 1% of the run."""
    if (skipped := step - run.step) <= step / 100:
        return False
    ends = read.read_episodes(session, run.id, "train").step
    return bool(skipped > 2 * np.diff(ends, prepend=0).max(initial=0))


def _holes(session: Session, run: Run) -> list[tuple[int, int]]:
    """The steps that restarts skipped, but for those that a later one went back to."""
    holes: list[tuple[int, int]] = []
    starts = select(Writer.start).where(Writer.run_id == run.id).order_by(Writer.attempt)
    for start in map(Start.model_validate, session.scalars(starts)):
        end = start.step if start.lost_after is None else start.lost_after
        holes = [(first, min(last, end)) for first, last in holes if first < end]
        if start.lost_after is not None:
            holes.append((start.lost_after, start.step))
    return holes


def position(session: Session, run: Run, phase: Phase) -> Position:
    row = episode_rows.c
    stored = select(row["index"], row.step, row.elapsed).where(
        row.run_id == run.id, row.phase == phase
    )
    last = session.execute(stored.order_by(row["index"].desc()).limit(1)).first()
    if last is None:
        return Position()
    return Position(next_index=last[0] + 1, step=last.step, elapsed=last.elapsed or 0.0)


def _mirror_returns(session: Session, run: Run, changed_from: int) -> None:
    """Make the training episodes follow the metric `return`, which has changed from a step on."""
    if run.episodes and changed_from <= position(session, run, "train").step:
        _drop_training_episodes(session, run)
        changed_from = 0
    values = read.read_metric(session, run.id, RETURN, after=changed_from - 1)
    add_points(session, run, {"train": divergence.as_episodes(values, run.episodes)}, {})


def _drop_training_episodes(session: Session, run: Run) -> None:
    write.drop_episodes(session, run.id, "train")
    summarise(session, run)


def _with_late_ones_in_place(session: Session, run: Run, new: Episodes) -> Episodes:
    """What to add. An evaluation of an earlier step makes the later ones move up by an index."""
    last = position(session, run, "eval")
    in_order = (np.diff(new.step, prepend=last.step) >= 0).all()
    if in_order and (np.diff(new.index, prepend=last.next_index - 1) > 0).all():
        return new
    both = joined([read.read_episodes(session, run.id, "eval"), new])
    write.drop_episodes(session, run.id, "eval")
    return both[np.unique(both.index, return_index=True)[1]].in_step_order()

"""When a run was made and how each attempt went, into an archive and out of one."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, undefer

from foray.exports.archive import ArchivedAttempt, RunHistory
from foray.runs.tables import Attempt, Run


def read_history(session: Session, run: Run) -> RunHistory:
    found = select(Attempt).where(Attempt.run_id == run.id).order_by(Attempt.number)
    attempts = session.scalars(found.options(undefer(Attempt.log)))
    return RunHistory(
        created_at=run.created_at,
        attempt=run.attempt,
        elapsed=run.elapsed,
        attempts=[ArchivedAttempt.model_validate(attempt) for attempt in attempts],
        search_key=run.search_key,
        trial=run.trial,
    )


def restore_history(session: Session, run: Run, history: RunHistory) -> None:
    """Give an imported run its original's, unless that is older than the one it has."""
    if (history.attempt, history.elapsed) < (run.attempt, run.elapsed if run.attempt else 0):
        return
    run.created_at, run.attempt, run.elapsed = history.created_at, history.attempt, history.elapsed
    run.search_key, run.trial = history.search_key, history.trial
    session.execute(delete(Attempt).where(Attempt.run_id == run.id))
    attempts = {attempt.number: attempt for attempt in history.attempts}
    session.add_all(Attempt(run_id=run.id, **dict(attempt)) for attempt in attempts.values())

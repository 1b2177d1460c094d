"""A run's attempts, and what each wrote to its log."""

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from foray.records.secrets import blank_secrets
from foray.runs.schemas import AttemptOut
from foray.runs.service import get_run
from foray.runs.tables import Attempt

MAX_LOG_LENGTH = 100_000
"""The characters of an attempt's log that are kept: the last so many."""


def list_attempts(session: Session, run_id: int) -> list[AttemptOut]:
    get_run(session, run_id)
    found = select(Attempt).where(Attempt.run_id == run_id).order_by(Attempt.number)
    return [AttemptOut.model_validate(attempt) for attempt in session.scalars(found)]


def read_log(session: Session, run_id: int) -> str:
    """The logs of all attempts, oldest first."""
    get_run(session, run_id)
    found = select(Attempt).where(Attempt.run_id == run_id).order_by(Attempt.number)
    return "\n".join(
        f"Attempt {attempt.number}, on {attempt.host} ({attempt.device}), "
        f"from step {attempt.from_step:,}\n{attempt.log}"
        + (f"{attempt.reason}\n" if attempt.reason else "")
        for attempt in session.scalars(found.options(undefer(Attempt.log)))
    )


def append_log(attempt: Attempt, text: str) -> None:
    if text:
        attempt.log = (attempt.log + storable(text))[-MAX_LOG_LENGTH:]


def storable(text: str) -> str:
    """Postgres refuses NUL in text, and training may print anything."""
    return str(blank_secrets(text.replace("\0", "\N{REPLACEMENT CHARACTER}")))

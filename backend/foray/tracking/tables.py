"""The scripts that have logged to a run."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from foray.infra.db import Base


class Writer(Base):
    """One start of a script. Only a run's latest writer may change it."""

    __tablename__ = "writers"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str | None]
    """The random text that it chose. Unlike an id, a restored backup cannot give it out again."""
    started_at: Mapped[datetime]
    identity: Mapped[dict[str, Any] | None]
    """The run as its first script described it, which later corrections leave alone."""
    start: Mapped[dict[str, Any]]
    """Where the run was when it took over, as a `Start`."""
    received: Mapped[int] = mapped_column(default=0)
    """How many of its points have arrived, if it counts them."""
    returns_from_metric: Mapped[bool] = mapped_column(default=False)
    """Whether the run's training episodes only mirror its metric `return`."""

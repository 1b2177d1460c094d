"""A search for one agent's parameters, and its trials."""

from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from foray.infra.db import NEVER_REUSE_IDS, Base, Key


class Trial(Base):
    """One setting, run on all of its search's tasks and seeds."""

    __tablename__ = "trials"

    search_id: Mapped[int] = mapped_column(
        ForeignKey("searches.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    """From 1, which is the preset."""
    params: Mapped[dict[str, Any]]
    results: Mapped[dict[str, Any] | None]
    """By task, the objective's mean over seeds, before it is scaled."""
    error: Mapped[str | None]
    """Why it lost, in place of results."""

    @property
    def ended(self) -> bool:
        return self.results is not None or self.error is not None


class Search(Base):
    """It goes on while a queued run awaits it, so whatever stops those runs stops it too."""

    __tablename__ = "searches"
    __table_args__ = (UniqueConstraint("experiment_id", "key"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(Key, primary_key=True)
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiments.id", ondelete="CASCADE"))
    key: Mapped[str]
    """What its runs hold in `Run.search_key`."""
    agent: Mapped[dict[str, Any]]
    """As a launch gives it, with its label and the parameters that are fixed."""
    space: Mapped[dict[str, Any]]
    tuning: Mapped[dict[str, Any]]
    """The launch's `tuning`, which all searches of an experiment share."""
    tasks: Mapped[list[dict[str, Any]]]
    """The environment, parameters and budget of each task that a trial runs on."""
    levels: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """By task, the results that scale to 0 and 1. Once set, they never change."""
    runs_to_come: Mapped[int]
    """How many runs the trials that are not proposed yet will add."""
    winner: Mapped[int | None]
    """The number of the trial that was chosen."""

    trials: Mapped[list[Trial]] = relationship(order_by=Trial.number, cascade="all, delete-orphan")

    @property
    def chosen(self) -> dict[str, Any] | None:
        return None if self.winner is None else self.trials[self.winner - 1].params

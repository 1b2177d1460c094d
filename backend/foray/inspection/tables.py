"""A request to watch a run's agent play one episode, and how it went."""

from datetime import UTC, datetime

from sqlalchemy import ForeignKey, Text
from sqlalchemy.orm import Mapped, mapped_column

from foray.infra.db import NEVER_REUSE_IDS, Base, Key
from foray.inspection.schemas import Mode, PlayStatus


class Play(Base):
    __tablename__ = "plays"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(Key, primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    mode: Mapped[Mode] = mapped_column(Text)
    quantile: Mapped[float]
    seed: Mapped[int]
    max_steps: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=lambda: datetime.now(UTC))
    status: Mapped[PlayStatus] = mapped_column(Text, default="queued", index=True)
    lease_expires_at: Mapped[datetime | None]
    error: Mapped[str | None]
    step: Mapped[int | None]
    length: Mapped[int] = mapped_column(default=0)
    score: Mapped[float | None]
    video: Mapped[str | None]
    values: Mapped[str | None]

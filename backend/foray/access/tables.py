"""Tokens. Only a digest is kept, so a copy of the database lets nobody in."""

from datetime import UTC, datetime

from sqlalchemy.orm import Mapped, mapped_column

from foray.infra.db import NEVER_REUSE_IDS, Base, Key


class Token(Base):
    __tablename__ = "tokens"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(Key, primary_key=True)
    name: Mapped[str]
    """Who holds it. Runs record this name."""
    digest: Mapped[str] = mapped_column(unique=True)
    read_only: Mapped[bool]
    created_at: Mapped[datetime] = mapped_column(default=lambda: datetime.now(UTC))
    revoked_at: Mapped[datetime | None]

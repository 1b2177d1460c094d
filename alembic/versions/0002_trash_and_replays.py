"""Keep deleted runs and experiments in a trash, and account for finished runs' replays."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("experiments", "runs"):
        op.add_column(table, sa.Column("trashed_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("runs", sa.Column("replay_bytes", sa.BigInteger(), nullable=True))
    op.add_column(
        "runs", sa.Column("replay_dropped", sa.Boolean(), server_default=sa.false(), nullable=False)
    )

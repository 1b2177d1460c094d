"""Keep searches and their trials, and tie runs to them."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0006"
down_revision = "0005"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON(none_as_null=True).with_variant(postgresql.JSONB(none_as_null=True), "postgresql")


def upgrade() -> None:
    op.create_table(
        "searches",
        sa.Column("id", KEY, nullable=False),
        sa.Column("experiment_id", KEY, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        *(
            sa.Column(name, JSON, nullable=False)
            for name in ("agent", "space", "tuning", "tasks", "levels")
        ),
        sa.Column("runs_to_come", sa.BigInteger(), nullable=False),
        sa.Column("winner", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_searches"),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], "fk_searches_experiment_id", ondelete="CASCADE"
        ),
        sa.UniqueConstraint("experiment_id", "key", name="uq_searches_experiment_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "trials",
        sa.Column("search_id", KEY, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("params", JSON, nullable=False),
        sa.Column("results", JSON, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("search_id", "number", name="pk_trials"),
        sa.ForeignKeyConstraint(
            ["search_id"], ["searches.id"], "fk_trials_search_id", ondelete="CASCADE"
        ),
    )
    op.add_column("runs", sa.Column("search_key", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("trial", sa.BigInteger(), nullable=True))
    op.add_column(
        "runs", sa.Column("awaits_search", sa.Boolean(), server_default=sa.false(), nullable=False)
    )

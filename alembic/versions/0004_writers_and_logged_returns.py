"""Record who logs to a run, and take the metric `return` as the returns of a run with no others."""

import sqlalchemy as sa
from alembic import context, op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"

JSON = sa.JSON().with_variant(postgresql.JSONB(), "postgresql")
runs = sa.table(
    "runs",
    *map(sa.column, ("id", "source", "origin", "attempt", "revision", "status", "error")),
    *map(sa.column, ("episodes", "score")),
    sa.column("created_at", sa.DateTime(timezone=True)),
    sa.column("warnings", JSON),
)
RETURNS = "FROM metrics WHERE run_id = :run AND name = 'return'"
# SQLite stores NaN as NULL, and Postgres sorts it above all numbers.
FINITE = f"{RETURNS} AND value BETWEEN -1e100 AND 1e100"


def upgrade() -> None:
    writers = op.create_table(
        "writers",
        sa.Column("run_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("identity", JSON, nullable=True),
        sa.Column("start", JSON, nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("returns_from_metric", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name=op.f("fk_writers_run_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "attempt", name=op.f("pk_writers")),
    )
    connection = op.get_bind()
    named_return = sa.text("id IN (SELECT run_id FROM series WHERE key = 'metric:return')")
    for run in connection.execute(sa.select(runs).where(named_return)).all():
        warnings = [note for note in run.warnings if note["code"] != "metric_named_return"]
        changes = {"warnings": warnings, "revision": run.revision + 1}
        if "logged" in (run.source, run.origin) and not run.episodes:
            changes |= mirror_returns(connection, run, warnings)
            writer = {"run_id": run.id, "attempt": run.attempt, "started_at": run.created_at}
            op.bulk_insert(
                writers, [writer | {"start": {}, "received": 0, "returns_from_metric": True}]
            )
        connection.execute(runs.update().where(runs.c.id == run.id).values(changes))


def mirror_returns(connection: sa.Connection, run: sa.Row, warnings: list) -> dict:
    """Give the run an episode for each finite value. Gives its columns that change."""

    def ask(query: str, **values: int) -> sa.CursorResult:
        return connection.execute(sa.text(query), {"run": run.id, **values})

    ask(
        'INSERT INTO episodes (run_id, phase, "index", step, "return") '
        f"SELECT run_id, 'train', row_number() OVER (ORDER BY step) - 1, step, value {FINITE}"
    )
    count, last_step = ask(f"SELECT count(*), coalesce(max(step), -1) {FINITE}").one()
    changes: dict = {"episodes": count}
    if count:
        context.config.attributes.setdefault("repack", set()).add((run.id, "train"))
        latest = ask(f"SELECT value {FINITE} ORDER BY step DESC LIMIT 100").scalars().all()
        changes["score"] = sum(latest) / len(latest)
    step = ask(f"SELECT min(step) {RETURNS} AND step > :last", last=last_step).scalar()
    if step is not None:
        message = f"Training diverged at step {step:,}: its returns turned NaN or infinite."
        changes["warnings"] = [*warnings, {"code": "diverged", "message": message}]
        if run.status != "running":
            changes |= {"status": "failed", "error": f"{message}\n\n{run.error or ''}".strip()}
    return changes

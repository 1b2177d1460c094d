"""Blank the keys, tokens and passwords that were stored before they were blanked on entry."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

# The rule of today, on purpose: whatever Foray counts as a secret by then should go.
from foray.records.secrets import blank_secrets

revision = "0005"
down_revision = "0004"

JSON = sa.JSON().with_variant(postgresql.JSONB(), "postgresql")


def upgrade() -> None:
    blank(
        "runs",
        ["id"],
        texts=["algorithm", "label", "grid_label", "environment", "task", "name", "notes", "error"],
        values=["params", "environment_params", "overrides", "tags", "warnings"],
    )
    blank("experiments", ["id"], texts=["name", "notes"], values=["tags"])
    blank("launches", ["id"], texts=[], values=["request", "answer"])
    blank("attempts", ["run_id", "number"], texts=["reason", "log"], values=[])


def blank(name: str, keys: list[str], texts: list[str], values: list[str]) -> None:
    columns = [*map(sa.column, keys + texts), *(sa.column(column, JSON) for column in values)]
    table, connection = sa.table(name, *columns), op.get_bind()
    changes = []
    for row in connection.execute(sa.select(table), execution_options={"yield_per": 200}):
        stored = row._asdict()
        blanked = {column: blank_secrets(stored[column]) for column in texts + values}
        if changed := {column: new for column, new in blanked.items() if new != stored[column]}:
            changes.append(([table.c[key] == stored[key] for key in keys], changed))
    for same_row, changed in changes:
        connection.execute(table.update().where(*same_row).values(changed))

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
        names=["algorithm", "label", "grid_label", "environment", "task"],
        texts=["name", "notes", "error"],
        values=["params", "environment_params", "overrides", "tags", "warnings"],
    )
    blank("experiments", ["id"], names=["name"], texts=["notes"], values=["tags"])
    blank("launches", ["id"], names=[], texts=[], values=["request", "answer"])
    blank("attempts", ["run_id", "number"], names=[], texts=["reason", "log"], values=[])


def blank(
    name: str, keys: list[str], names: list[str], texts: list[str], values: list[str]
) -> None:
    columns = [*map(sa.column, keys + names + texts), *(sa.column(one, JSON) for one in values)]
    table, connection = sa.table(name, *columns), op.get_bind()
    rows = sa.select(table).order_by(*(table.c[key] for key in keys))
    changes = []
    originals: dict[str, list[str]] = {}
    for row in connection.execute(rows, execution_options={"yield_per": 200}):
        stored = row._asdict()
        blanked = {column: blank_secrets(stored[column]) for column in texts + values}
        blanked |= {column: blank_name(stored[column], originals) for column in names}
        if changed := {column: new for column, new in blanked.items() if new != stored[column]}:
            changes.append(([table.c[key] == stored[key] for key in keys], changed))
    for same_row, changed in changes:
        connection.execute(table.update().where(*same_row).values(changed))


def blank_name(name: str | None, originals: dict[str, list[str]]) -> str | None:
    """Names that differ only in their secrets are numbered, so that they still differ."""
    blanked: str = blank_secrets(name)
    if name is None or blanked == name:
        return name
    alike = originals.setdefault(blanked, [])
    if name not in alike:
        alike.append(name)
    earlier = alike.index(name)
    return blanked.replace("[hidden", f"[hidden-{earlier + 1}", 1) if earlier else blanked

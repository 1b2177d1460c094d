"""Store what forms a line, and give episodes that end on one step one point."""

import json
import re

import sqlalchemy as sa
from alembic import context, op

revision = "0003"
down_revision = "0002"

runs = sa.table(
    "runs",
    *map(sa.column, ("id", "label", "grid_label", "source", "origin")),
    sa.column("params", sa.JSON),
)


def upgrade() -> None:
    op.add_column("runs", sa.Column("grid_label", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("line", sa.Text(), nullable=True))
    op.add_column("series_blocks", sa.Column("totals", sa.LargeBinary(), nullable=True))
    connection = op.get_bind()
    trained = sa.select(runs.c.id, runs.c.label, runs.c.params).where(
        (runs.c.source == "trained") | (runs.c.origin == "trained"), runs.c.label.like("%=%)")
    )
    for run_id, label, params in connection.execute(trained).all():
        if stem := grid_label(label, params):
            connection.execute(runs.update().where(runs.c.id == run_id).values(grid_label=stem))
    shared = (
        "SELECT run_id, phase FROM episodes GROUP BY 1, 2 HAVING count(*) > count(DISTINCT step)"
    )
    context.config.attributes.setdefault("repack", set()).update(
        map(tuple, connection.execute(sa.text(shared)))
    )


def grid_label(label: str, params: dict) -> str:
    """What comes before an ending that spells the run's own parameters, as a grid's label did."""
    for opening in re.finditer(r"\((?=\w+=)", label):
        ending = label[opening.start() :]
        names = re.findall(r"(?:^\(|, )(\w+)=", ending)
        if ending == f"({', '.join(f'{name}={spell(params.get(name))}' for name in names)})":
            return label[: opening.start()]
    return ""


def spell(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

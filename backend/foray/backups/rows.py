"""Copying every row from one database to another of the same schema, SQLite or Postgres.

Tables are read from the database and not from Foray's models, so that a store can be backed up
before it is upgraded.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from alembic import command
from alembic.runtime.migration import MigrationContext
from sqlalchemy import (
    JSON,
    Connection,
    DateTime,
    Double,
    Float,
    MetaData,
    Row,
    Table,
    event,
    func,
    select,
    text,
)
from sqlalchemy.engine.interfaces import ReflectedColumn

from foray.errors import ForayError
from foray.infra.db import Json, Moment
from foray.infra.migrate import alembic_config
from foray.infra.sqlite_upgrades import keeping_ids_and_references

_BATCH = 2_000
# Workers announce themselves again, and the migrations write the version.
_LEFT_OUT = ("workers", "alembic_version")


def schema_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def create_schema(connection: Connection, schema: str) -> None:
    """In an empty SQLite file."""
    with keeping_ids_and_references(connection):
        command.upgrade(alembic_config(connection), schema)


def tables_of(connection: Connection) -> list[Table]:
    """Each comes after those that it refers to."""
    metadata = MetaData()

    @event.listens_for(metadata, "column_reflect")
    def use_own_types(inspector: object, table: Table, column: ReflectedColumn) -> None:
        for kind, own in ((DateTime, Moment()), (JSON, Json), (Float, Double())):
            if isinstance(column["type"], kind):
                column["type"] = own

    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name not in _LEFT_OUT]


def copy_rows(source: Connection, target: Connection, tables: Iterable[Table]) -> dict[str, int]:
    """Gives each table's number of rows."""
    insert = _copy_in if target.dialect.name == "postgresql" else _insert
    counts = {}
    for table in tables:
        counts[table.name] = 0
        for rows in source.execute(select(table).execution_options(yield_per=_BATCH)).partitions():
            insert(target, table, rows)
            counts[table.name] += len(rows)
    return counts


def _insert(target: Connection, table: Table, rows: Sequence[Row[Any]]) -> None:
    names = table.columns.keys()
    target.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in rows])


def _copy_in(target: Connection, table: Table, rows: Sequence[Row[Any]]) -> None:
    """Postgres takes rows many times faster by COPY than by INSERT."""
    quote = target.dialect.identifier_preparer.quote
    statement = f"COPY {quote(table.name)} ({', '.join(map(quote, table.c.keys()))}) FROM STDIN"
    as_json = [at for at, column in enumerate(table.columns) if isinstance(column.type, JSON)]
    cursor: Any = target.connection.cursor()
    with cursor, cursor.copy(statement) as copy:
        for values in map(list, rows):
            for at in as_json:
                values[at] = None if values[at] is None else json.dumps(values[at])
            copy.write_row(values)


def check_rows(connection: Connection, counts: dict[str, int]) -> None:
    """Have SQLite check its file, and count the rows in it."""
    faults = [str(it) for it in connection.scalars(text("PRAGMA quick_check")) if it != "ok"]
    for table in tables_of(connection):
        if connection.scalar(select(func.count()).select_from(table)) != counts[table.name]:
            faults.append(f"{table.name} lacks rows")
    if faults:
        raise ForayError(f"the copy of the database is not whole: {faults[0]}")


def last_ids(connection: Connection) -> dict[str, int]:
    """The highest id that each table has given out."""
    found = (
        "SELECT name, seq FROM sqlite_sequence"
        if connection.dialect.name == "sqlite"
        else "SELECT regexp_replace(sequencename, '_id_seq$', ''), last_value FROM pg_sequences "
        "WHERE schemaname = current_schema() AND last_value IS NOT NULL"
    )
    return {name: last for name, last in connection.execute(text(found))}  # noqa: C416


def count_on_from(connection: Connection, table: Table, last_id: int) -> None:
    """Have the table's new rows take ids above `last_id` and above those that it holds."""
    highest = connection.scalar(select(func.max(table.c.id))) or 0
    values = {"name": table.name, "last": max(last_id, highest)}
    if not values["last"]:
        return
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    else:
        sequence = "pg_get_serial_sequence(:name, 'id')"
        connection.execute(text(f"SELECT setval({sequence}, :last)"), values)

"""What keeps a SQLite store whole through a migration.

SQLite alters most things by copying a table and dropping the old one. With foreign keys on, that
drop fails, or deletes every row that refers to the table. The copy also forgets AUTOINCREMENT and
its counter, so the id of a deleted run could be given out again.
"""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, event, text

from foray.errors import Unavailable

logger = logging.getLogger(__name__)


@contextmanager
def foreign_keys_off(connection: Connection) -> Iterator[None]:
    """Enter it before the transaction begins: inside one, SQLite ignores the setting."""
    connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
    try:
        yield
    finally:
        connection.connection.cursor().execute("PRAGMA foreign_keys=ON")


def copy_store(path: Path, schema: str) -> None:
    """Keep the file as it was, beside it. The caller holds the write lock."""
    copy = path.with_name(f"{path.name}.schema-{schema}")
    draft = copy.with_name(f"{copy.name}.part")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(draft)) as target:
            source.backup(target)
        draft.replace(copy)
    except (OSError, sqlite3.Error) as error:
        draft.unlink(missing_ok=True)
        raise Unavailable(
            f"the database was not upgraded, since it could not be copied to {copy} first: {error}"
        ) from None
    logger.info("Upgrading the database. A copy of the old one is at %s", copy)


@contextmanager
def keeping_ids_and_references(connection: Connection) -> Iterator[None]:
    """Inside the migration's transaction, which a broken reference then rolls back."""
    tables = connection.execute(text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINC%'"))
    counted = set(tables.scalars())
    counters = connection.execute(text("SELECT * FROM sqlite_sequence")).all() if counted else []

    def keep_autoincrement(inspector: object, table: Table, column: object) -> None:
        if table.name in counted:
            table.kwargs["sqlite_autoincrement"] = True

    event.listen(Table, "column_reflect", keep_autoincrement)
    try:
        yield
    finally:
        event.remove(Table, "column_reflect", keep_autoincrement)
    for counter in counters:
        # A rebuilt table counts from its highest row. Rows that were deleted had higher ids.
        lower = "DELETE FROM sqlite_sequence WHERE name = :name AND seq < :seq"
        connection.execute(text(lower), counter._asdict())
        missing = "SELECT :name, :seq WHERE :name NOT IN (SELECT name FROM sqlite_sequence)"
        connection.execute(text(f"INSERT INTO sqlite_sequence {missing}"), counter._asdict())
    if broken := connection.execute(text("PRAGMA foreign_key_check")).first():
        raise Unavailable(
            f"the database was left as it was: after the upgrade, a row of {broken.table} would "
            f"refer to a row of {broken.parent} that is not there"
        )

"""Bringing a database to this version's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from foray.errors import Conflict, Unavailable
from foray.infra.db import Database, take_turn
from foray.version import __version__

# A wheel carries the scripts inside the package. A checkout keeps them at its root.
_PACKAGED = Path(__file__).parents[1] / "migrations"
_SCRIPTS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "alembic"


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    return config


def migrate(db: Database) -> None:
    """Upgrade in one transaction. Refuses a database that a newer Foray has written."""
    try:
        with db.write() as session:
            take_turn(session, "migrate")
            if not _is_current(session.connection()):
                command.upgrade(alembic_config(session.connection()), "head")
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        name = db.engine.url.database
        raise Unavailable(f"the database {name} cannot be used: {cause}") from None


def is_migrated(db: Database) -> bool:
    """Whether the schema is this version's. Refuses a database that a newer Foray has written."""
    with db.read() as session:
        return _is_current(session.connection())


def _is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config(connection))
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored and stored not in {script.revision for script in scripts.walk_revisions()}:
        raise Conflict(
            f"the database has schema {stored}, from a newer Foray than this one ({__version__}, "
            f"schema {scripts.get_current_head()}). Upgrade Foray, or restore an older backup"
        )
    return stored == scripts.get_current_head()

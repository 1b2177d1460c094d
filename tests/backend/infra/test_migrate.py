import pytest
from alembic import command
from sqlalchemy import text

from foray.errors import Conflict
from foray.infra.migrate import alembic_config, migrate


def test_migrations_make_the_schema_that_the_code_declares(db):
    migrate(db)
    with db.write() as session:
        command.check(alembic_config(session.connection()))


def test_a_database_from_a_newer_version_is_refused_with_the_reason(db):
    with db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="schema 9999, from a newer Foray"):
        migrate(db)

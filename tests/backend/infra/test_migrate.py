import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic import command
from sqlalchemy import text

from foray.errors import Conflict, Unavailable
from foray.infra import migrate as migrating
from foray.infra.migrate import alembic_config, migrate
from foray.runs.tables import Artifact, Attempt
from tests.support.data import store_run
from tests.support.stores import only_sqlite


def test_migrations_make_the_schema_that_the_code_declares(db):
    migrate(db)
    with db.write() as session:
        command.check(alembic_config(session.connection()))


def test_a_database_from_a_newer_version_is_refused_with_the_reason(db):
    with db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="schema 9999, from a newer Foray"):
        migrate(db)


REBUILD_RUNS = """
    with op.batch_alter_table("runs", recreate="always") as runs:
        runs.alter_column("notes", nullable=True)
"""


@pytest.fixture
def upgrade(db, tmp_path, monkeypatch):
    """Migrates a store of one run, with an attempt and a file, by one more script."""
    kept, deleted = store_run(db), store_run(db)
    with db.write() as session:
        session.execute(text(f"DELETE FROM runs WHERE id = {deleted}"))
        session.add(Artifact(run_id=kept, name="weights", step=0, path="w", size=1))
        started = {"started_at": datetime.now(UTC), "from_step": 0, "to_step": 0}
        session.add(Attempt(run_id=kept, number=1, host="h", device="cpu", **started))
    scripts = shutil.copytree(migrating._SCRIPTS, tmp_path / "scripts")
    monkeypatch.setattr(migrating, "_SCRIPTS", scripts)

    def upgrade(body):
        head = f"from alembic import op\nrevision, down_revision = 'next', {schema(db)!r}\n"
        (scripts / "versions" / "next.py").write_text(f"{head}def upgrade():\n{body}")
        migrate(db)

    return upgrade


def scalar(db, query):
    with db.read() as session:
        return session.scalar(text(query))


def schema(db):
    return scalar(db, "SELECT version_num FROM alembic_version")


@only_sqlite
def test_rebuilding_runs_keeps_attempts_and_never_gives_out_an_id_again(db, upgrade):
    upgrade(REBUILD_RUNS)
    assert schema(db) == "next"
    assert scalar(db, "SELECT count(*) FROM attempts JOIN artifacts USING (run_id)") == 1
    assert store_run(db) == 3
    assert scalar(db, "PRAGMA foreign_keys") == 1


@only_sqlite
def test_a_migration_that_breaks_a_reference_is_rolled_back(db, upgrade):
    before = schema(db)
    with pytest.raises(Unavailable, match=r"left as it was.*a row of runs that is not there"):
        upgrade("    op.execute('DELETE FROM runs')")
    assert (schema(db), scalar(db, "SELECT count(*) FROM runs")) == (before, 1)


@only_sqlite
def test_a_sqlite_store_is_copied_before_it_is_migrated(db, settings, upgrade):
    before = schema(db)
    upgrade("    op.execute('DELETE FROM attempts')")
    (copy,) = settings.data_dir.glob("foray.db.schema-*")
    assert (copy.name, copy.stat().st_mode & 0o077) == (f"foray.db.schema-{before}", 0)
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT count(*) FROM attempts").fetchone() == (1,)

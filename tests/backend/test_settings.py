"""Settings that cannot work are refused with their cause, and those that can are obeyed."""

from contextlib import closing

import pytest
from sqlalchemy import text

from foray.errors import InvalidInput, Unavailable
from foray.infra.db import Database
from foray.infra.migrate import migrate
from foray.runs.artifacts import upload
from foray.settings import Settings, load_settings
from tests.support.data import store_run
from tests.support.stores import only_postgres, only_sqlite


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("FORAY_PUBLIC_URL", "foray.lab.example", "write it as https://HOST"),
        ("FORAY_PUBLIC_URL", "https://lab.example/foray", "with no path"),
        ("FORAY_LEASE_SECONDS", "inf", "finite"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInput, match=f"{name}: .*{cause}"):
        load_settings()


def test_the_public_address_is_kept_as_a_browser_sends_it():
    assert Settings(public_url="https://lab.example:443/").public_url == "https://lab.example"
    assert Settings(public_url="http://lab.example:8080").public_url == "http://lab.example:8080"


def test_a_data_folder_that_cannot_be_used_is_a_clear_error(tmp_path):
    (tmp_path / "foray.db").write_text("These are someone's notes, and no database.")
    with pytest.raises(Unavailable, match=r"foray\.db cannot be used: file is not a database"):
        migrate(Database(Settings(data_dir=tmp_path).database_url))
    with pytest.raises(Unavailable, match="cannot make the folder"):
        Database(Settings(data_dir=tmp_path / "foray.db").database_url)


@only_postgres
def test_a_database_url_keeps_its_own_options(settings):
    url = f"{settings.database_url}?options=-csearch_path%3Dlab&connect_timeout=33"
    with closing(Database(url, idle_seconds=7)) as db, db.read() as session:
        assert session.scalar(text("SHOW search_path")) == "lab"
        assert session.scalar(text("SHOW idle_in_transaction_session_timeout")) == "7s"
        used = session.connection().connection.driver_connection.info.get_parameters()
        assert (used["connect_timeout"], used["keepalives_idle"]) == ("33", "20")


@only_sqlite
def test_an_artifact_store_that_cannot_be_read_is_a_503(api, resources, tmp_path):
    artifact = upload(resources.store, store_run(resources.db), "weights", 1, ".bin", b"")
    with resources.db.write() as session:
        session.add(artifact)
    file = tmp_path / "data/artifacts" / artifact.path
    file.unlink()
    file.mkdir()
    response = api.get("/runs/1/artifacts/weights")
    assert response.status_code == 503
    assert "artifact store cannot be read" in response.text

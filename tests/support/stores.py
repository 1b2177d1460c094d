"""Fixtures for a migrated store and the application on it."""

import pytest
from fastapi.testclient import TestClient

from foray.cli.application import create_app
from foray.infra.migrate import migrate
from foray.infra.resources import Resources
from foray.settings import Settings

only_sqlite = pytest.mark.parametrize("backend", ["sqlite"])
only_postgres = pytest.mark.parametrize("backend", ["postgres"])


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request):
    return request.param


@pytest.fixture
def settings(backend, request, tmp_path):
    """An empty store: SQLite with the embedded broker, or Postgres with Redis."""
    if backend == "sqlite":
        yield Settings(data_dir=tmp_path / "data")
        return
    postgres, redis_server = map(request.getfixturevalue, ("postgres", "redis_server"))
    redis_server.empty()
    url = postgres.create_database()
    yield Settings(data_dir=tmp_path / "data", database_url=url, broker_url=redis_server.url)
    postgres.drop_database(url)


@pytest.fixture
def resources(settings):
    resources = Resources(settings)
    migrate(resources.db)
    yield resources
    resources.db.close()


@pytest.fixture
def db(resources):
    return resources.db


@pytest.fixture
def api(resources):
    """A client for REST, with paths under /api/v1. No dispatcher or worker runs."""
    with TestClient(create_app(resources), base_url="http://127.0.0.1/api/v1") as client:
        yield client

"""Fixtures for a migrated store and the application on it."""

import pytest
from fastapi.testclient import TestClient

from foray.cli.application import create_app
from foray.infra.migrate import migrate
from foray.infra.resources import Services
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
def services(settings):
    services = Services(settings)
    migrate(services.db)
    yield services
    services.db.close()


@pytest.fixture
def db(services):
    return services.db


@pytest.fixture
def api(services):
    """A client for REST, with paths under /api/v1. No dispatcher or worker runs."""
    with TestClient(create_app(services), base_url="http://127.0.0.1/api/v1") as client:
        yield client

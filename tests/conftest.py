"""Stores for tests. `settings`, and all that uses it, runs once on each set-up."""

import os

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.servers import Postgres, Redis

os.environ.setdefault("OMP_NUM_THREADS", "1")
for name in [name for name in os.environ if name.startswith("FORAY_")]:
    del os.environ[name]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

pytest_plugins = ["tests.support.stores", "tests.support.cluster"]


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def redis_server():
    server = Redis()
    yield server
    server.stop()

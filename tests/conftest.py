"""Stores for tests. `settings`, and all that uses it, runs once on each set-up."""

import atexit
import os
import shutil
import tempfile

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.servers import Postgres, Redis

os.environ.setdefault("OMP_NUM_THREADS", "1")
for name in [name for name in os.environ if name.startswith("FORAY_")]:
    del os.environ[name]
# An application in the test's own process is open. The fixtures' real servers want tokens.
os.environ["FORAY_REQUIRE_TOKENS"] = "false"
# Servers register here, and not in the home folder of whoever runs the tests.
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="foray-state-")
atexit.register(shutil.rmtree, os.environ["XDG_STATE_HOME"], ignore_errors=True)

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

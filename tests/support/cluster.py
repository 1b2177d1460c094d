"""A real ``foray serve`` and real ``foray worker`` processes, on one store."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from foray.access.owner import Owner
from tests.support.servers import free_port, wait_for

ENDED = ("succeeded", "failed", "cancelled")


class Cluster:
    """Use as a context manager: on leaving, it ends every process that it started."""

    def __init__(self, settings, env=None):
        self.settings = settings
        self.env = env or {}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = Owner(settings.data_dir).token()
        self.api = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            trust_env=False,
        )
        self.server = None
        self.processes = []
        self._log = settings.data_dir / "cluster.log"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.api.close()
        for process in self.processes:
            kill_tree(process)

    def start(self, *arguments, env=None, **settings):
        """Run a ``foray`` command. Keywords replace settings for it alone."""
        variables = self.settings.model_copy(update=settings).environment()
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "foray.cli", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | variables | self.env | (env or {}),
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def serve(self, *arguments, workers=1, **settings):
        """Start the server with so many local workers, and wait until it answers."""
        options = "--port", self.port, "--workers", workers, *arguments
        self.server = self.start("serve", *options, **settings)
        wait_for(self.answers, what="the server")
        return self

    def worker(self, *arguments, **settings):
        """Start a CPU worker. It is not waited for."""
        return self.start("worker", "--device", "cpu", *arguments, **settings)

    def answers(self):
        assert self.server.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.api.get("/workers") is not None

    @property
    def log(self):
        """All that the processes have printed."""
        return self._log.read_text() if self._log.exists() else ""

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def post(self, path, body=None):
        response = self.api.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def launch(self, agents, environments, **launch):
        """The ids of the new runs. An agent may be just an algorithm's name."""
        agents = [{"algorithm": agent} if isinstance(agent, str) else agent for agent in agents]
        body = {"agents": agents, "environments": environments, **launch}
        return self.post("/experiments", body)["run_ids"]

    def run(self, run_id):
        return self.get(f"/runs/{run_id}")

    def wait_until(self, run_id, check, seconds=120):
        """The run, once `check` holds of it."""

        def satisfied():
            run = self.run(run_id)
            assert check(run) or run["status"] != "failed", run["error"]
            return check(run) and run

        return wait_for(satisfied, seconds, f"run {run_id}")

    def wait_ended(self, run_id, seconds=120):
        return self.wait_until(run_id, lambda run: run["status"] in ENDED, seconds)


def kill_tree(process):
    """SIGKILL a process that a test started, and its descendants."""
    if process.poll() is None:
        for member in [psutil.Process(process.pid), *descendants(process)]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)
    process.wait()


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


@pytest.fixture
def cluster(settings):
    """Nothing runs until `cluster.serve()`. The log is shown if the test fails."""
    with Cluster(settings.model_copy(update={"require_tokens": True})) as cluster:
        yield cluster
        print(cluster.log)

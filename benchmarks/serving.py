"""Servers and stopwatches that the service benchmarks share."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
import psycopg

from foray.access.local_servers import find_local_server
from foray.access.owner import Owner
from tests.support.servers import Postgres, accepts, free_port, wait_for


@contextmanager
def databases(kind: str) -> Iterator[Callable[[], str]]:
    """Gives the URL of a new, empty database at each call. Commits are flushed to disk."""
    if kind == "postgres":
        with closing(Postgres(durable=True)) as server:
            yield server.create_database
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield lambda: f"sqlite:///{tempfile.mkdtemp(dir=folder)}/store.db"


@dataclass
class Server:
    process: psutil.Process
    http: httpx.Client
    postgres: psutil.Process | None

    def call(self, method: str, path: str, **options: object) -> httpx.Response:
        answer = self.http.request(method, path, **options)
        if answer.is_error:
            raise RuntimeError(f"{method} {path}: {answer.status_code} {answer.text[:500]}")
        return answer

    def cpu_seconds(self) -> float:
        """Of the server and its database. Unlike the clock, a busy machine hardly moves it."""
        total = 0.0
        for parent in filter(None, (self.process, self.postgres)):
            for member in (*parent.children(recursive=True), parent):
                with suppress(psutil.NoSuchProcess):
                    total += sum(member.cpu_times()[:4])
        return total

    def peak_megabytes(self) -> float:
        """Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def _postgres(database_url: str) -> psutil.Process | None:
    if database_url.startswith("sqlite"):
        return None
    with psycopg.connect(database_url) as connection:
        return psutil.Process(connection.info.backend_pid).parent()


@contextmanager
def serve(
    command: Sequence[str], env: Mapping[str, str], database_url: str, prefix: str = ""
) -> Iterator[Server]:
    """Run a web server on loopback, in a scratch folder."""
    port = free_port()
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("FORAY_")}
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        process = psutil.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            env={**inherited, "FORAY_DATA_DIR": folder, **env},
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        try:
            wait_for(lambda: accepts(port) or process.poll() is not None, 600, "the server")
            if process.poll() is not None:
                raise RuntimeError(Path(log.name).read_text())
            url = f"http://127.0.0.1:{port}{prefix}"
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as http:
                yield Server(process, http, _postgres(database_url))
        finally:
            family = [*process.children(recursive=True), process] if process.poll() is None else []
            for member in family:
                member.terminate()
            for member in psutil.wait_procs(family, timeout=20)[1]:
                member.kill()


@contextmanager
def foray(database_url: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "foray.cli", "serve", "--workers", "0"]
    with serve(command, {"FORAY_DATABASE_URL": database_url}, database_url, "/api/v1") as server:
        local = wait_for(lambda: find_local_server(str(server.http.base_url)), 600, "its token")
        server.http.headers["Authorization"] = f"Bearer {Owner(local.data_dir).token()}"
        yield server


@dataclass
class Stopwatch:
    laps: list[float] = field(default_factory=list)
    cpu_laps: list[float] = field(default_factory=list)

    @contextmanager
    def lap(self, server: Server) -> Iterator[None]:
        spent, start = server.cpu_seconds(), time.perf_counter()
        yield
        self.laps.append(time.perf_counter() - start)
        self.cpu_laps.append(server.cpu_seconds() - spent)

    @property
    def cpu(self) -> float:
        """A mean, because processes count their time in ticks of 10 ms."""
        return statistics.fmean(self.cpu_laps)

    @property
    def median(self) -> float:
        return statistics.median(self.laps)

    def over(self, other: "Stopwatch") -> str:
        by_cpu = f", {self.cpu / other.cpu:.2f}× by CPU" if other.cpu else ""
        return f"{self.median / other.median:6.2f}× by the clock{by_cpu}"

    def __str__(self) -> str:
        median, worst, cpu = (1e3 * it for it in (self.median, max(self.laps), self.cpu))
        return f"{median:8,.1f} ms (worst {worst:6,.0f}), CPU {cpu:7,.1f} ms"


def machine() -> str:
    load = os.getloadavg()[0]
    return f"{platform.machine()}, {os.cpu_count()} cores, load {load:.1f} over the last minute"

"""The same user's client and commands find their server's token, and give it to nobody else."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from typer.testing import CliRunner

from foray import Client
from foray.access.local_servers import register
from foray.access.owner import Owner
from foray.cli import app
from foray.errors import NotFound, Unauthorized, Unavailable
from tests.support.cluster import kill_tree
from tests.support.stores import only_sqlite


@contextmanager
def stranger(port=0, address="127.0.0.1"):
    """Another program, which refuses every request. Gives its port and the headers that it got."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get("Authorization"))
            self.send_error(401)

    class Server(HTTPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

    with Server((address, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port, seen
        finally:
            server.shutdown()


def token_command(name):
    return CliRunner().invoke(app, ["token", name], catch_exceptions=False).stdout.strip()


@only_sqlite
def test_the_owner_needs_no_set_up_and_a_later_holder_of_the_port_gets_no_token(
    cluster, monkeypatch
):
    cluster.serve(workers=0)
    monkeypatch.setenv("FORAY_URL", f"localhost:{cluster.port}")
    client = Client()
    assert len(client.runs()) == 0
    with httpx.Client(base_url=cluster.url, trust_env=False) as browser:
        assert browser.get("/api/v1/runs").status_code == 401
        assert token_command("show") == cluster.token
        browser.get(token_command("link"))
        assert browser.get("/api/v1/runs").status_code == 200
        token_command("reset")
        assert browser.get("/api/v1/runs").status_code == 401
    assert len(client.runs()) == 0

    kill_tree(cluster.server)
    with stranger(cluster.port) as (_, seen):
        with pytest.raises(Unavailable, match="has stopped"):
            client.runs()
        assert seen == []
        with pytest.raises(Unauthorized):
            Client().runs()
        assert seen == [None]

    cluster.serve(workers=0)
    assert len(client.runs()) == 0
    assert token_command("show") not in cluster.log


def test_the_token_goes_to_the_registered_port_alone(tmp_path):
    token = Owner(tmp_path).token()
    with (
        stranger() as (own, sent),
        stranger() as (other, leaked),
        register("0.0.0.0", own, tmp_path, ""),
    ):
        for port, given in ((own, None), (own, "mine"), (other, None)):
            with pytest.raises(Unauthorized):
                Client(f"127.0.0.1:{port}", given).runs()
    assert (sent, leaked) == ([f"Bearer {token}", "Bearer mine"], [None])


def test_localhost_means_the_address_that_the_own_server_holds(tmp_path, monkeypatch):
    token, resolve = Owner(tmp_path).token(), socket.getaddrinfo
    with stranger() as (port, sent), stranger() as (other, leaked):
        # As where "localhost" leads first to ::1, and someone else listens there.
        monkeypatch.setattr(
            socket,
            "getaddrinfo",
            lambda host, at, *rest: resolve(
                "127.0.0.1", other if host == "localhost" else at, *rest
            ),
        )
        with register("127.0.0.1", port, tmp_path, ""), pytest.raises(Unauthorized):
            Client(f"localhost:{port}").runs()
    assert (sent, leaked) == ([f"Bearer {token}"], [])


def test_with_no_server_running_the_data_folder_gives_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("FORAY_DATA_DIR", str(tmp_path))
    with pytest.raises(NotFound, match="foray serve"):
        token_command("show")
    token = Owner(tmp_path).token()
    assert token_command("show") == token

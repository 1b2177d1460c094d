import os
import re
import time

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient
from sqlalchemy import select

from foray.access.owner import LINK_SECONDS, Owner
from foray.access.policy import needs_tokens
from foray.access.service import create_token, revoke_token
from foray.cli.application import create_app
from foray.server.tables import metadata
from foray.settings import Settings
from tests.support.stores import only_sqlite

LAUNCH = {"agents": ["random"], "environments": ["RiverSwim"]}


@pytest.fixture
def public(resources):
    """A client of a server that believes that it listens on every address."""
    app = create_app(resources, host="0.0.0.0")
    with TestClient(app, base_url="http://lab.example", follow_redirects=False) as client:
        yield client


@pytest.fixture
def owner(settings):
    return Owner(settings.data_dir)


def token(db, name, read_only=False):
    with db.write() as session:
        return create_token(session, name, read_only=read_only)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def every_route(app):
    routes = {
        (method, re.sub(r"{.*?}", "1", route.path))
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
    }
    assert {("POST", "/api/v1/experiments"), ("GET", "/compare"), ("GET", "/docs")} <= routes
    return sorted(routes)


def contents(db):
    with db.read() as session:
        return {name: session.execute(select(t)).all() for name, t in metadata.tables.items()}


def test_only_health_sign_in_and_static_files_answer_without_a_token(public):
    answered = {
        path
        for method, path in every_route(public.app)
        if public.request(method, path).status_code != 401 and not path.startswith("/static/")
    }
    assert answered == {"/healthz", "/sign-in", "/sign-out"}
    assert public.get("/static/plots.js").status_code == 200
    assert public.get("/static/%2e%2e/api/v1/runs").status_code in (401, 404)


def test_a_read_only_token_changes_nothing(public, db):
    public.post("/api/v1/experiments", json=LAUNCH, headers=bearer(token(db, "writer")))
    reader = bearer(token(db, "reader", read_only=True))
    before = contents(db)
    for method, path in every_route(public.app):
        if not path.startswith("/sign-"):
            status = public.request(method, path, headers=reader).status_code
            assert status < 500, path
            reads = method in ("GET", "HEAD") or path == "/launch/preview"
            assert (status == 403) != reads, (method, path)
    assert contents(db) == before


def test_a_run_records_who_launched_it_and_only_digests_are_stored(public, db):
    secret = token(db, "laptop")
    public.post("/api/v1/experiments", json=LAUNCH, headers=bearer(secret))
    assert public.get("/api/v1/runs/1", headers=bearer(secret)).json()["created_by"] == "laptop"
    assert secret.removeprefix("foray_") not in str(contents(db))


def test_a_link_signs_in_one_browser_until_the_token_is_reset(public, owner):
    page = public.get("/runs?q=x", headers={"accept": "text/html"})
    assert page.headers["location"] == "/sign-in?next=%2Fruns%3Fq%3Dx"
    link, unused = owner.sign_in_link(""), owner.sign_in_link("")
    code = link.partition("=")[2]
    assert public.get("/api/v1/runs", headers=bearer(code)).status_code == 401

    assert "httponly" in public.get(link).headers["set-cookie"].lower()
    assert public.post("/api/v1/experiments", json=LAUNCH).status_code == 201
    assert public.get("/api/v1/runs/1").json()["created_by"] == "owner"
    assert public.get(link).headers["location"] == "/"
    second = TestClient(public.app).get(link)
    assert (second.status_code, "has been used" in second.text) == (401, True)

    owner.reset()
    assert "revoked" in public.get("/api/v1/runs").json()["detail"]
    assert public.get(unused).status_code == 401


@only_sqlite
def test_a_link_expires_and_a_token_is_no_link(public, owner, settings):
    link = owner.sign_in_link("")
    [file] = settings.data_dir.glob("access/code-*")
    os.utime(file, (0, time.time() - LINK_SECONDS - 1))
    for refused in (link, "/sign-in?code=../token", f"/sign-in?code={owner.token()}"):
        assert public.get(refused).status_code == 401
    assert "set-cookie" not in public.get(f"/sign-in?token={owner.token()}").headers


def test_revoking_a_token_signs_its_browser_out(public, db):
    public.post("/sign-in", data={"token": token(db, "laptop")})
    assert public.get("/api/v1/runs").status_code == 200
    with db.write() as session:
        revoke_token(session, "laptop")
    assert "revoked" in public.get("/api/v1/runs").json()["detail"]


@only_sqlite
def test_servers_on_two_ports_keep_their_own_cookies(public, owner):
    for port in (8000, 8001):
        public.get(owner.sign_in_link(f"http://lab.example:{port}"))
    public.post("http://lab.example:8001/sign-out")
    assert public.get("http://lab.example:8000/api/v1/runs").status_code == 200
    assert public.get("http://lab.example:8001/api/v1/runs").status_code == 401


@only_sqlite
def test_signing_in_leads_only_to_this_site(public, db):
    secret = token(db, "laptop")
    for wanted, reached in [
        ("/runs?q=x", "/runs?q=x"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("/\t/other.example", "/"),
        ("https://other.example", "/"),
    ]:
        answer = public.post("/sign-in", data={"token": secret, "next": wanted})
        assert answer.headers["location"] == reached
    public.post("/sign-out")
    assert public.get("/api/v1/runs").status_code == 401
    refused = public.post("/sign-in", data={"token": "wrong"})
    assert (refused.status_code, "unknown or revoked" in refused.text) == (401, True)


@only_sqlite
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8000"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "[::1"},
        {"Host": "127.0.0.1:port"},
        {"Host": ""},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_sites_page_can_neither_launch_nor_read_with_tokens_off(api, headers):
    assert api.post("/experiments", json=LAUNCH, headers=headers).status_code == 403
    read = api.get("/experiments", headers=headers)
    assert read.status_code == 403
    assert "access-control-allow-origin" not in read.headers
    assert api.get("/experiments").json()["items"] == []


@only_sqlite
def test_our_own_pages_and_followed_links_pass(api):
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert api.post("/experiments", json=LAUNCH, headers=headers).status_code == 201
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert api.get("/runs", headers=link).status_code == 200


def test_tokens_are_needed_unless_turned_off_on_loopback(monkeypatch):
    monkeypatch.delenv("FORAY_REQUIRE_TOKENS")
    loopback, others = ("127.0.0.1", "::1", "localhost"), ("0.0.0.0", "::", "", "lab.example")
    assert all(needs_tokens(Settings(), host) for host in loopback + others)
    monkeypatch.setenv("FORAY_REQUIRE_TOKENS", "false")
    assert not any(needs_tokens(Settings(), host) for host in loopback)
    assert all(needs_tokens(Settings(), host) for host in others)
    assert needs_tokens(Settings(public_url="https://lab.example"), "127.0.0.1")


@only_sqlite
def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(api):
    headers = {"content-type": "application/json"}
    for content in (b" " * 17 * 2**20, iter([b" " * 2**20] * 17)):
        response = api.post("/experiments", content=content, headers=headers)
        assert response.status_code == 413
        assert "16 MiB" in response.json()["detail"]

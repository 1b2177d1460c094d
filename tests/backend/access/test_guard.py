import re

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient
from sqlalchemy import select

from foray.access.first_token import sign_in_link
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


def test_the_first_link_is_given_once_and_signs_a_browser_in_until_revoked(public, resources):
    assert sign_in_link(resources, "127.0.0.1", "http://127.0.0.1:8000") is None
    link = sign_in_link(resources, "0.0.0.0", "http://127.0.0.1:8000")
    assert sign_in_link(resources, "0.0.0.0", "http://127.0.0.1:8000") is None
    page = public.get("/runs?q=x", headers={"accept": "text/html"})
    assert page.headers["location"] == "/sign-in?next=%2Fruns%3Fq%3Dx"
    signed_in = public.get(link.removeprefix("http://127.0.0.1:8000"))
    assert "httponly" in signed_in.headers["set-cookie"].lower()
    assert public.get("/api/v1/runs").status_code == 200
    with resources.db.write() as session:
        revoke_token(session, "admin")
    assert "revoked" in public.get("/api/v1/runs").json()["detail"]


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
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_sites_page_can_neither_launch_nor_read_on_loopback(api, headers):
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


def test_tokens_are_needed_wherever_another_machine_could_reach_the_server():
    assert not any(needs_tokens(Settings(), host) for host in ("127.0.0.1", "::1", "localhost"))
    assert all(needs_tokens(Settings(), host) for host in ("0.0.0.0", "::", "", "lab.example"))
    assert needs_tokens(Settings(public_url="https://lab.example"), "127.0.0.1")
    assert needs_tokens(Settings(require_tokens=True), "127.0.0.1")


@only_sqlite
def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(api):
    headers = {"content-type": "application/json"}
    for content in (b" " * 17 * 2**20, iter([b" " * 2**20] * 17)):
        response = api.post("/experiments", content=content, headers=headers)
        assert response.status_code == 413
        assert "16 MiB" in response.json()["detail"]

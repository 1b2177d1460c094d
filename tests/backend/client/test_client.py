import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import httpx
import numpy as np
import pytest
from safetensors.numpy import load_file

from foray import Client
from foray.client import connection
from foray.client.uploads import gather
from foray.errors import ForayError, InvalidInput, NotFound, TooLarge, Unavailable
from tests.support.served import TINY
from tests.support.servers import free_port

NEVER_CLAIMED = {"agents": [{"algorithm": "random", "queue": "unserved"}]}


@pytest.fixture
def client(served):
    with Client(served.url) as client:
        yield client


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "_PAUSES", (0.01, 0.01))


@contextmanager
def other_server(status):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"<html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_client_loads_neither_torch_nor_the_server():
    text = """if True:
        import sys, foray.records
        assert "httpx" not in sys.modules
        import foray.cli.remote
        from foray import Client
        heavy = {"torch", "sqlalchemy", "fastapi", "celery", "gymnasium", "pandas"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", text], check=True)


def test_launch_wait_and_read_results(client, tmp_path):
    launched = client.launch(TINY, name="results", agents=["rlspo"], seeds=np.arange(2))
    assert client.wait(launched).counts["succeeded"] == 2
    runs = client.runs("results", sort="-seed")
    assert runs.to_frame()[["seed", "budget.episodes"]].to_numpy().tolist() == [[1, 20], [0, 20]]
    assert client.runs("results", tag=None, label="nobody").to_frame().empty

    returns = [client.episodes(run.id)["return"].mean() for run in runs]
    [row] = client.compare("results").to_frame().itertuples()
    assert row.score == pytest.approx(np.mean(returns))
    assert row.score_low <= row.score <= row.score_high
    assert client.curves(launched, from_=100).to_frame()["mean"].iloc[-1] == pytest.approx(
        row.score
    )

    name = client.artifacts(runs[0].id)[0].name
    assert load_file(client.download(runs[0].id, name, tmp_path / "arrays"))


def test_launch_whose_answer_is_lost_makes_one_experiment(client, monkeypatch):
    send, lost = httpx.HTTPTransport.handle_request, []

    def lose_first_answer(transport, request):
        response = send(transport, request)
        if not lost:
            lost.append(response.close())
            raise httpx.RemoteProtocolError("dropped")
        return response

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lose_first_answer)
    launched = client.launch(TINY | NEVER_CLAIMED, name="once")
    assert [experiment.id for experiment in client.experiments("once")] == [launched.id]


def test_search_follows_every_page(client):
    launched = client.launch(TINY | NEVER_CLAIMED, seeds=range(1_001))
    assert [run.id for run in client.runs(launched)] == launched.run_ids
    assert len(client.runs(launched, limit=3)) == 3
    client.delete(experiment=launched)


def test_cancel_resume_edit_and_delete(client):
    launched = client.launch(TINY | NEVER_CLAIMED, seeds=[0, 1], name="managed")
    first, second = launched.run_ids
    with pytest.raises(TimeoutError, match="queued"):
        client.wait(launched, timeout=0)
    assert (client.cancel(run=first), client.cancel(run=first)) == ([first], [])
    assert client.cancel(experiment="managed") == [second]
    assert client.resume(run=first, status="failed") == []
    assert client.resume(experiment=launched, status="cancelled", episodes=30) == [first, second]

    client.edit_experiment(launched, labels={"random": "dice"})
    run = client.edit_run(first, tags=("kept",))
    assert (run.label, run.tags, run.budget.episodes) == ("dice", ["kept"], 30)
    client.delete(run=first)
    with pytest.raises(NotFound):
        client.run(first)


def test_mistakes_name_the_field_and_the_nearest_name(client):
    with pytest.raises(InvalidInput, match="Did you mean 'baseline'"):
        client.compare(basline="ddqn")
    with pytest.raises(InvalidInput, match="id: give at least one"):
        client.runs(id=[])
    with pytest.raises(InvalidInput, match="either a run or an experiment"):
        client.delete()
    with pytest.raises(InvalidInput, match="Did you mean 'Pong'") as raised:
        client.launch(agents=["ddqn"], environments=["Pomg"], steps=1)
    assert raised.value.problems[0].field.startswith("environments[0]")


def test_failed_export_leaves_the_earlier_file(client, tmp_path):
    (tmp_path / "out.zip").write_text("earlier")
    with pytest.raises(NotFound):
        client.export(10**9, tmp_path / "out.zip")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(ForayError, match="cannot write"):
        client.export(client.launch(TINY | NEVER_CLAIMED), tmp_path / "absent" / "out.zip")


def test_uploads_are_named_by_their_parents_and_leave_models_out(tmp_path, monkeypatch):
    top = tmp_path / "a" / "b" / "c" / "d"
    for name in ("0.monitor.csv", "best_model.zip", ".git/x", "run/artifacts/video/1.mp4"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("12")
    sent = []
    uploads = dict(gather([top, top / "0.monitor.csv"], lambda *counts: sent.append(counts)))
    assert list(uploads) == ["a/b/c/d/0.monitor.csv", "a/b/c/d/run/artifacts/video/1.mp4"]
    (top / "0.monitor.csv").write_text("1234")
    assert (uploads["a/b/c/d/0.monitor.csv"].read(), sent) == (b"12", [(2, 4)])

    monkeypatch.setattr("foray.client.uploads.MAX_UPLOAD_BYTES", 5)
    with pytest.raises(TooLarge):
        gather([top], None)


def test_wrong_address_says_what_to_do():
    with pytest.raises(Unavailable, match="foray serve") as raised:
        Client(f"http://me:secret@127.0.0.1:{free_port()}").runs()
    assert "secret" not in str(raised.value)
    for status in (200, 404, 502):
        with other_server(status) as url, pytest.raises(Unavailable, match="not as a Foray server"):
            Client(url).runs()
    with pytest.raises(InvalidInput, match="FORAY_URL"):
        Client("ftp://127.0.0.1")

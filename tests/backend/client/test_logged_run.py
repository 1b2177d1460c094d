import math
import os
import pickle
import signal
import socket
import subprocess

import numpy as np
import pandas
import pytest

from foray import Client
from foray.client import backlog
from foray.errors import InvalidInput
from tests.support.cluster import kill_tree
from tests.support.served import serving, start_script
from tests.support.servers import wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), lease_seconds=2) as cluster:
        yield cluster


@pytest.fixture
def client(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(server.url) as client:
        yield client


@pytest.fixture
def start(client, tmp_path):
    """Starts runs in an experiment of the test's own."""
    return lambda **options: client.start_run(tmp_path.name, "ppo", "Hopper-v5", **options)


def steps_of(client, run_id):
    return client.episodes(run_id)["step"].tolist()


def log_lengths(run, *lengths):
    for length in lengths:
        run.log_episode(1.0, length=length)


def test_numpy_and_torch_scalars_arrive_as_numbers(client, start):
    import torch

    params = {"lr": np.float32(0.5), "sizes": np.array([64, 64]), "activation": torch.nn.ReLU}
    with start(seed=np.int64(3), params=params) as run:
        run.log_episode(np.float32(1.5), length=np.int32(10))
        run.log_episode(torch.tensor(2.5), step=torch.tensor(25))
        run.log_episode(np.array([7.0]), phase="eval")
        run.log_metrics({"loss": torch.ones(1, requires_grad=True).sum(), "=NA": math.nan})
    found = client.run(run.id)
    assert (found.status, found.seed, found.step, found.score) == ("succeeded", 3, 25, 2.0)
    assert found.params == {"lr": 0.5, "sizes": [64, 64], "activation": str(torch.nn.ReLU)}
    assert found.versions["torch"] == torch.__version__
    assert client.episodes(run.id, "eval")[["step", "return"]].to_numpy().tolist() == [[25, 7]]
    metrics = client.metrics(run.id).set_index("name")["value"]
    assert metrics["loss"] == 1
    assert math.isnan(metrics["=NA"])


def test_bad_points_are_left_out_with_a_warning_and_cost_no_good_ones(client, start, caplog):
    with start() as run:
        run.log_episode(math.nan, length=5)
        run.log_episode(None, length=5)
        run.log_episode(1.0, step=-1)
        run.log_episode(1.0, length=10)
        run.log_episode(2.0, step=15)
        run.log_metrics({"good": 1, "vector": np.zeros(3), "two\nlines": 2, 3: 4})
        run.log_metrics("loss")
    run.log_episode(3.0, length=1)
    assert steps_of(client, run.id) == [20, 20]
    assert client.metrics(run.id)["name"].tolist() == ["good"]
    for cause in ("must be finite", "steps went back", "'vector'", "has finished"):
        assert cause in caplog.text


def test_mistake_in_the_call_raises_before_training(start):
    with pytest.raises(InvalidInput, match="seed"):
        start(seed=-1)
    with pytest.raises(InvalidInput, match="from_step: needs the key"):
        start(from_step=10)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ZeroDivisionError("bad \0 \ud800"), "failed"),
        (SystemExit(3), "failed"),
        (SystemExit(0), "cancelled"),
        (KeyboardInterrupt(), "cancelled"),
    ],
)
def test_early_exit_never_shows_as_success(client, start, error, status):
    run = start(steps=100)
    run.log_episode(1.0, length=10)
    with pytest.raises(type(error)), run:
        raise error
    found = client.run(run.id)
    assert (found.status, found.episodes) == (status, 1)
    assert status == "cancelled" or type(error).__name__ in found.error


def test_script_that_raises_outside_a_with_block_fails_with_its_traceback(client, tmp_path):
    text = "import foray; foray.Client().start_run('bare', 'a', 'b').log_episode(1, step=5); 1 / 0"
    start_script(text, client.url, tmp_path).communicate()
    [run] = client.runs("bare")
    assert (run.status, run.episodes) == ("failed", 1)
    assert "ZeroDivisionError" in run.error


def test_killed_script_fails_and_its_restart_continues_the_run(client, tmp_path):
    text = """if True:
        import foray
        with foray.Client().start_run("killed", "a", "b", key=7) as run:
            for _ in range(3):
                run.log_episode(1, length=10)
            input()
    """
    with start_script(text, client.url, tmp_path, stdin=subprocess.PIPE) as script:
        [run] = wait_for(lambda: [run for run in client.runs(algorithm="a") if run.episodes == 3])
        script.send_signal(signal.SIGSTOP)
        wait_for(lambda: client.run(run.id).status == "failed")
        script.send_signal(signal.SIGCONT)
        wait_for(lambda: client.run(run.id).status == "running")
        script.kill()
    wait_for(lambda: client.run(run.id).status == "failed")
    with client.start_run("killed", "a", "b", key=7, from_step=20) as again:
        log_lengths(again, 5, 5)
    assert (client.run(run.id).status, client.run(run.id).error) == ("succeeded", None)
    assert steps_of(client, run.id) == [10, 20, 25, 30]


@pytest.mark.parametrize("offline", [None, "out"])
def test_restarts_leave_no_gap_overlap_or_repeat(client, start, offline):
    def restarted(**options):
        return start(key="job", offline=offline, **options)

    def stored(run):
        frame = pandas.read_csv(run.folder / "episodes.csv") if offline else client.episodes(run.id)
        assert frame["index"].tolist() == list(range(len(frame)))
        assert frame["elapsed"].is_monotonic_increasing
        return frame["step"].tolist()

    with restarted() as run:
        log_lengths(run, 10, 10, 10)
    if offline:
        with (run.folder / "episodes.csv").open("a") as file:
            file.write("train,3,4")
    with restarted() as run:
        log_lengths(run, 10)
    assert stored(run) == [10, 20, 30, 40]
    with restarted() as run:
        run.log_episode(1.0, step=30)
        run.log_episode(1.0, step=35)
    assert stored(run) == [10, 20, 30, 35]
    with restarted(from_step=0) as run:
        log_lengths(run, 7)
    assert stored(run) == [7]


def test_offline_folders_import_whole(client, start, tmp_path):
    for seed in (0, 1):
        with start(seed=seed, offline="out", params={"lr": 0.1}) as run:
            log_lengths(run, 10, 20)
            run.log_metrics({"loss": math.inf})
    assert run.id is None
    imported = client.import_files("out")
    assert imported.experiment == tmp_path.name
    runs = client.runs(imported.experiment_id, sort="seed")
    assert [(r.seed, r.status, r.step, r.params) for r in runs] == [
        (seed, "succeeded", 30, {"lr": 0.1}) for seed in (0, 1)
    ]
    assert client.metrics(runs[0].id)["value"].tolist() == [math.inf]


def test_replaced_script_cannot_touch_the_run(client, start, caplog):
    stale = start(key="job")
    with start(key="job") as run:
        stale.log_episode(-1.0, length=5)
        stale.finish("failed")
        log_lengths(run, 10)
    assert (client.run(run.id).status, steps_of(client, run.id)) == ("succeeded", [10])
    assert "opened again" in caplog.text


def test_script_learns_that_its_run_was_cancelled(client, start):
    with start() as run:
        client.cancel(run=run.id)
        wait_for(lambda: run.cancelled)
    assert client.run(run.id).status == "cancelled"


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_other_processes_cannot_log_to_or_end_the_run(client, start):
    with start() as run:
        with pytest.raises(TypeError, match="Wrap the vector environment"):
            pickle.dumps(run)
        if (child := os.fork()) == 0:
            run.log_episode(1.0, length=1)
            run.finish("failed")
            os._exit(0)
        os.waitpid(child, 0)
    assert (client.run(run.id).status, client.run(run.id).episodes) == ("succeeded", 0)


def test_outage_loses_nothing(server, client, start, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(backlog, "SAVE_AT", 50)
    monkeypatch.setattr(backlog, "BATCH", 40)
    with start(key="old", seed=0) as old:
        log_lengths(old, 10, 10)
    lasting, ending = start(seed=1), start(seed=2, wait_at_exit=0.2)
    for run in (lasting, ending):
        log_lengths(run, 1, 1)
        wait_for(lambda run=run: client.run(run.id).episodes == 2)

    kill_tree(server.server)
    restarted = start(key="old", seed=0)
    log_lengths(restarted, 5)
    for run in (lasting, ending):
        for _ in range(298):
            run.log_episode(run.step, length=1)
            run.log_metrics({"loss": run.step})
    ending.finish()
    unsent = caplog.text.rpartition("foray import ")[2].splitlines()[0]

    server.serve(workers=0)
    lasting.finish()
    restarted.finish()
    assert client.import_files(unsent).run_ids == [ending.id]
    for run in (lasting, ending):
        assert client.run(run.id).status == "succeeded"
        assert steps_of(client, run.id) == list(range(1, 301))
        assert client.metrics(run.id)["value"].tolist() == list(range(3, 301))
    assert steps_of(client, old.id) == [10, 20, 25]
    assert [str(path) for path in (tmp_path / "foray-unsent").iterdir()] == [unsent]


def test_server_that_never_answers_holds_up_neither_logging_nor_exit(client, monkeypatch, tmp_path):
    monkeypatch.setattr("foray.client.client._LOGGING_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url).start_run("silent", "ppo", "Hopper-v5", wait_at_exit=0.1) as run:
            log_lengths(run, 10, 20)
    [run_id] = client.import_files(tmp_path / "foray-unsent").run_ids
    assert steps_of(client, run_id) == [10, 30]

import csv
import json
import signal
import subprocess
import sys
import time

import pytest
import typer
from safetensors.numpy import load_file
from typer.testing import CliRunner

from foray.cli.train import train
from foray.errors import ForayError
from foray_worker.agents.uniform import Uniform


@pytest.fixture
def foray_train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(train)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)


def described(folder):
    return json.loads((folder / "run.json").read_text())


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_writes_a_whole_run_folder(foray_train, tmp_path):
    line = "rlspo riverswim --episodes 5 --seed 3 --set learning_rate=1e-1 --env horizon=4 --out x"
    assert "Trained 20 steps" in foray_train(line).stdout
    run = described(tmp_path / "x")
    assert (run["status"], run["step"], run["seed"], run["device"]) == ("succeeded", 20, 3, "cpu")
    assert (run["environment"], run["params"]["learning_rate"]) == ("RiverSwim", 0.1)
    assert "numpy" in run["versions"]
    assert [row["step"] for row in rows(tmp_path / "x/episodes.csv")] == [
        "4",
        "8",
        "12",
        "16",
        "20",
    ]
    assert sum(row["name"] == "regret" for row in rows(tmp_path / "x/metrics.csv")) == 5
    assert load_file(tmp_path / "x/artifacts/weights/20.safetensors")["policy"].shape == (4, 6, 2)


def test_never_overwrites_a_run(foray_train, tmp_path):
    for _ in range(2):
        foray_train("random RiverSwim --episodes 1")
    names = sorted(folder.name for folder in (tmp_path / "runs").iterdir())
    assert names == ["random-RiverSwim-seed0", "random-RiverSwim-seed0-2"]
    with pytest.raises(ForayError, match="already holds a run"):
        foray_train("random RiverSwim --episodes 2 --out runs/random-RiverSwim-seed0")
    assert described(tmp_path / "runs/random-RiverSwim-seed0")["step"] == 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rlspo RiverSwin", "Did you mean 'RiverSwim'"),
        ("rlspo Pong", "cannot run on Pong"),
        ("rlspo RiverSwim --set sample=3", "Did you mean 'samples'"),
        ("rlspo RiverSwim --set samples", "expected KEY=VALUE"),
        ("rlspo RiverSwim --set learning_rate=NaN", "finite"),
        ("rlspo RiverSwim --steps 5 --episodes 5", "not both"),
        ("rlspo RiverSwim --device gpu", "expected auto, cpu"),
        ("rlspo RiverSwim --device cuda", "rlspo runs on the CPU only"),
    ],
)
def test_bad_command_says_why_and_creates_nothing(foray_train, tmp_path, line, message):
    with pytest.raises(ForayError, match=message):
        foray_train(line)
    assert not any(tmp_path.iterdir())


def test_exception_is_recorded_with_the_episodes_before_it(foray_train, tmp_path, monkeypatch):
    countdown = iter(range(44, -1, -1))
    monkeypatch.setattr(Uniform, "learn", lambda self: 1 / next(countdown))
    with pytest.raises(ZeroDivisionError):
        foray_train("random RiverSwim --out x")
    run = described(tmp_path / "x")
    assert (run["status"], run["step"]) == ("failed", 45)
    assert "ZeroDivisionError" in run["error"]
    assert len(rows(tmp_path / "x/episodes.csv")) == 2


def test_ctrl_c_keeps_the_run_and_marks_it_cancelled(tmp_path):
    code = "import typer; from foray.cli.train import train; typer.run(train)"
    line = ["random", "CartPole-v1", "--steps", "1000000000", "--out", tmp_path]
    process = subprocess.Popen([sys.executable, "-c", code, *line])
    try:
        while not ((tmp_path / "run.json").exists() and described(tmp_path)["step"]):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    finally:
        process.kill()
    run = described(tmp_path)
    assert run["status"] == "cancelled"
    assert 0 <= run["step"] - int(rows(tmp_path / "episodes.csv")[-1]["step"]) < 500

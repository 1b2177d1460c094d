import csv
import inspect
import io
import json
import sys

import pytest

from foray import Client
from foray.cli.transfers import import_files
from foray.imports.schemas import Overrides
from tests.support.served import TINY, serving
from tests.support.servers import free_port


@pytest.fixture
def launch_file(tmp_path):
    def write(**fields):
        (tmp_path / "launch.json").write_text(json.dumps(TINY | fields))
        return "launch.json"

    return write


def test_options_replace_the_files_seeds_and_every_budget(foray, launch_file):
    path = launch_file(environments=["RiverSwim", {"name": "DeepSea", "episodes": 5}])
    planned = foray("launch", path, "--seeds", "1, 3-4", "--steps", "1.5k", "--dry-run", "--json")
    groups = planned.json()["groups"]
    assert [(g["seeds"], g["budget"]["steps"]) for g in groups] == [([1, 3, 4], 1_500)] * 2
    assert (
        "6 runs, 9,000 steps"
        in foray("launch", path, "--seeds=0-2", "--steps=15e2", "--dry-run").out
    )
    assert "0,1,2 or 0-4" in foray("launch", path, "--seeds", "4-1", code=1).err
    foray("launch", path, "--steps", "1.5", code=2)


def test_study_shows_its_cost_and_a_large_one_asks_first(foray, monkeypatch):
    costs = {study["name"]: study["sizes"] for study in foray("launch", "--json").json()}
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    refused = foray("launch", "quick-start", "--size", "full", code=1)
    assert costs["quick-start"]["full"]["cost"] in refused.err
    assert not Client().experiments("quick-start")
    assert "Did you mean 'quick-start'" in foray("launch", "quickstart", code=1).err
    assert "cannot read absent.yaml" in foray("launch", "absent.yaml", code=1).err


def test_watch_draws_bars_and_gives_the_ended_runs(foray, launch_file, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    watched = foray("launch", launch_file(name="[/bold] watched"), "--watch", "--json")
    assert [run["status"] for run in watched.json()["runs"]] == ["succeeded"]
    assert "[/bold] watched" in watched.err


def test_watch_exits_with_1_unless_every_run_succeeds(foray, launch_file, monkeypatch):
    wait = Client.wait

    def cancel_then_wait(client, experiment, **options):
        client.cancel(experiment=experiment)
        return wait(client, experiment, **options)

    monkeypatch.setattr(Client, "wait", cancel_then_wait)
    path = launch_file(agents=[{"algorithm": "random", "queue": "unserved"}])
    assert "0 of 1 run succeeded" in foray("launch", path, "--watch", code=1).err


def test_cancel_and_resume_take_runs_or_an_experiment(foray, launch_file):
    path = launch_file(agents=[{"algorithm": "random", "queue": "unserved"}], seeds=[0, 1])
    launched = foray("launch", path, "--json").json()
    first, second = launched["run_ids"]
    assert "there is no run" in foray("cancel", first, 10**9, code=1).err
    assert foray("cancel", first, "--json").json() == {"run_ids": [first]}
    partly = foray("resume", first, second, code=1)
    assert "Resumed 1 run." in partly.out
    assert "still queued" in partly.err
    assert "Cancelled 2 runs" in foray("cancel", "-e", launched["id"]).out
    assert "no failed run" in foray("resume", "-e", launched["id"], "--failed", code=1).err
    assert "either" in foray("cancel", code=1).err


def test_compare_shows_intervals_and_keeps_labels_as_text(foray):
    label = "=[red]a:smile:\x9b2J"
    for name, factor in (("base", 1), (label, 2)):
        for seed in (1, 2, 3):
            with Client().start_run("figures", name, "Hopper-v5", seed=seed) as run:
                run.log_episode(seed * factor, step=10)

    shown = foray("compare", "figures", "--baseline", "base").out
    assert "200%" in shown
    assert "4.48" in shown
    for text in (shown, foray("runs", "figures").out):
        assert r"=[red]a:smile:\x9b2J" in text
    rows = foray("compare", "figures", "--baseline", "base", "--json").json()["rows"]
    assert {row["label"]: row["auppr"]["value"] for row in rows} == {"base": 1, label: 2}
    cells = csv.reader(io.StringIO(foray("compare", "figures", "--format", "csv").out))
    assert any(f"'{label}" in row for row in cells)
    assert "first 2" in foray("runs", "figures", "--limit", 2).err
    assert "nothing to compare" in foray("compare", "figures", "--label", "x", code=1).err


def test_every_override_of_an_import_is_an_option():
    assert Overrides.model_fields.keys() <= inspect.signature(import_files).parameters.keys()


def test_import_names_the_option_that_answers_a_question(foray, tmp_path):
    (tmp_path / "log.csv").write_text("step,return\n10,1\n20,3\n")
    assert "--environment" in foray("import", "log.csv", "-e", "asked", code=1).err
    answers = "-e", "asked", "--environment", "Hopper-v5", "--label", "mine"
    assert "Nothing was stored" in foray("import", "log.csv", *answers, "--dry-run").out
    assert not Client().experiments("asked")
    [run_id] = foray("import", "log.csv", *answers, "--json").json()["run_ids"]
    assert Client().run(run_id).score == 2

    assert foray("export", "asked", "--json").json()["path"] == "asked.zip"
    assert "asked.zip exists" in foray("export", "asked", code=1).err


def test_server_that_is_down_or_wants_a_token_is_explained(foray, monkeypatch, tmp_path):
    monkeypatch.setenv("FORAY_URL", f"http://127.0.0.1:{free_port()}")
    assert "foray serve" in foray("runs", code=1).err
    with serving(tmp_path) as guarded:
        monkeypatch.setenv("FORAY_URL", guarded.url)
        monkeypatch.setenv("FORAY_DATA_DIR", str(guarded.settings.data_dir))
        with monkeypatch.context() as as_another_user:
            as_another_user.setenv("XDG_STATE_HOME", str(tmp_path / "another"))
            assert "Set FORAY_TOKEN" in foray("runs", code=1).err
        monkeypatch.setenv("FORAY_TOKEN", "wrong")
        assert "Check FORAY_TOKEN" in foray("runs", code=1).err
        monkeypatch.setenv("FORAY_TOKEN", foray("token", "create", "me").out)
        with Client().start_run("guarded", "ppo", "Hopper-v5"):
            pass
        assert [run["created_by"] for run in foray("runs", "--json").json()] == ["me"]

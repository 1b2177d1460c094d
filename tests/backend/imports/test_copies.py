"""A run that comes twice counts once, and different runs stay apart."""

import json
from functools import partial

import pytest

from tests.support import uploads
from tests.support.stores import only_sqlite
from tests.support.uploads import monitor, read, zipped

upload = partial(uploads.upload, experiment="e")


def dopamine(scale):
    """Five runs of DQN. At scale 0 they never score, and so are all alike."""
    rows = (
        {"Agent": "DQN", "Iteration": iteration, "Value": scale * (iteration + run / 10)}
        for run in range(5)
        for iteration in range(3)
    )
    return json.dumps([*rows])


def lines(api):
    return sorted(
        (row["label"], len(row["run_ids"])) for row in api.get("/comparison").json()["rows"]
    )


@pytest.mark.parametrize("scale", [1, 0], ids=["scoring", "flat"])
@pytest.mark.parametrize("copy", ["data/pong (1).json", "data/pong copy.json", "data.zip"])
def test_a_copy_in_the_same_import_is_listed_and_counts_once(copy, scale):
    original = {"data/pong.json": dopamine(scale)}
    content = zipped(original) if copy.endswith(".zip") else dopamine(scale)
    contents = read({copy: content, **original})
    assert [str(run.files[0].path) for run in contents.runs] == ["data/pong.json"] * 5
    assert [s.reason for s in contents.skipped] == [
        "belongs to a copy of the run in data/pong.json"
    ]


@only_sqlite
@pytest.mark.parametrize("scale", [1, 0], ids=["scoring", "flat"])
def test_a_copy_in_a_later_import_counts_once(api, scale):
    first = upload(api, {"data/pong.json": dopamine(scale)})["run_ids"]
    copies = {"pong (1).json": dopamine(scale), "all.zip": zipped({"pong.json": dopamine(scale)})}
    assert upload(api, copies)["run_ids"] == first
    assert lines(api) == [("DQN", 5)]


def test_of_a_log_and_its_older_copy_the_longer_is_kept():
    log = "step,return\n10,1\n25,2\n"
    files = {"a.zip": zipped({"dqn/Pong.csv": log}), "new/dqn/Pong.csv": log + "31,3\n"}
    assert [run.record.info.step for run in read(files).runs] == [31]


@only_sqlite
@pytest.mark.parametrize("scales", [(1, 2, 3), (0, 0, 0)], ids=["scoring", "flat"])
@pytest.mark.parametrize("together", [True, False])
def test_dopamines_files_of_one_game_are_different_agents(api, scales, together):
    names = "pong.json", "pong_CNN.json", "pong_Impala.json"
    files = dict(zip(names, map(dopamine, scales), strict=True))
    for some in [files] if together else [{name: files[name]} for name in names]:
        upload(api, some)
    variants = [run["params"].get("variant") for run in api.get("/runs").json()["items"]]
    assert variants == [None] * 5 + ["CNN"] * 5 + ["Impala"] * 5
    assert [seeds for _, seeds in lines(api)] == [5, 5, 5]


@only_sqlite
def test_runs_that_were_stored_without_their_variant_gain_it(api):
    ids = upload(api, {"pong.json": dopamine(1)})["run_ids"]
    ids += upload(api, {"pong.json": dopamine(2)})["run_ids"]
    assert upload(api, {"pong.json": dopamine(1), "pong_CNN.json": dopamine(2)})["run_ids"] == ids
    variants = [run["params"].get("variant") for run in api.get("/runs").json()["items"]]
    assert variants == [None] * 5 + ["CNN"] * 5


FIRST = monitor("1,400,1.5\n3,800,9.25\n2,440,14.0\n", start=100.0)
SECOND = monitor("7,40,1.0\n4,80,6.5\n5,120,7.75\n", start=100.125)
ARGUMENTS = {"dqn/run/args.yml": "algo: dqn\nseed: 7\n", "dqn/run/config.yml": "gamma: 0.9\n"}


@pytest.mark.parametrize(
    ("monitors", "again"),
    [([FIRST], FIRST), ([FIRST, SECOND], FIRST), ([FIRST, SECOND], SECOND)],
    ids=["only", "first of two", "second of two"],
)
def test_a_monitor_without_its_folder_is_the_run_that_it_came_from(api, monitors, again):
    folder = {f"dqn/run/{n}.monitor.csv": text for n, text in enumerate(monitors)} | ARGUMENTS
    assert len(read({**folder, "0.monitor.csv": again}, label="dqn").runs) == 1
    [run_id] = upload(api, folder)["run_ids"]
    before = api.get(f"/runs/{run_id}").json()
    answer = upload(api, {"0.monitor.csv": again}, label="dqn")
    assert [(run["id"], run["action"]) for run in answer["runs"]] == [(run_id, "unchanged")]
    assert api.get("/runs").json()["items"] == [before]


@only_sqlite
def test_the_folder_completes_a_monitor_that_came_first(api):
    [run_id] = upload(api, {"0.monitor.csv": FIRST}, label="dqn")["run_ids"]
    assert upload(api, {"dqn/run/0.monitor.csv": FIRST, **ARGUMENTS})["run_ids"] == [run_id]
    [run] = api.get("/runs").json()["items"]
    assert (run["seed"], run["params"], run["episodes"]) == (7, {"gamma": 0.9}, 3)


@only_sqlite
def test_the_folder_replaces_one_of_its_monitors_that_came_first(api):
    [run_id] = upload(api, {"1.monitor.csv": SECOND}, label="dqn")["run_ids"]
    folder = {"dqn/run/0.monitor.csv": FIRST, "dqn/run/1.monitor.csv": SECOND}
    assert upload(api, folder)["run_ids"] == [run_id]
    [run] = api.get("/runs").json()["items"]
    assert (run["episodes"], run["step"], run["score"]) == (6, 470, pytest.approx(22 / 6))


@only_sqlite
def test_a_stored_run_with_no_seed_stands_for_only_one_of_two_equal_seeds(api):
    log = "step,return\n10,1\n25,2\n"
    upload(api, {"dqn/Pong.csv": log})
    upload(api, {f"dqn/Pong/seed{seed}.csv": log for seed in (0, 1)})
    assert [run["seed"] for run in api.get("/runs").json()["items"]] == [0, 1]


@only_sqlite
def test_a_monitor_that_lies_under_another_name_is_known_by_its_clock(api):
    def log(pace):
        return monitor("".join(f"{n % 3},40,{n * pace}\n" for n in range(1, 15)))

    folder, stray = {"dqn/run/0.monitor.csv": log(1.03)}, {"sent/0.monitor.csv": log(1.03)}
    assert [run.record.info.label for run in read(folder | ARGUMENTS | stray).runs] == ["dqn"]
    first = upload(api, folder | ARGUMENTS)["run_ids"]
    assert upload(api, stray)["run_ids"] == first
    assert upload(api, {"ablation/0.monitor.csv": log(1.07)})["run_ids"] != first


def test_equal_points_under_different_seeds_or_start_times_are_different_runs():
    log = "step,return\n10,1\n25,2\n"
    assert len(read({f"dqn/Pong/seed{seed}.csv": log for seed in (0, 1)}).runs) == 2
    started = {f"dqn/{n}/monitor.csv": monitor("1,4,1\n2,4,2\n", start=n) for n in (100, 200)}
    assert len(read(started).runs) == 2

"""Which logs are one run, which are seeds of one agent, and which hold no results."""

import gzip
import json

import numpy as np
import pytest

from foray.client.uploads import gather
from foray.errors import InvalidInput
from tests.support.uploads import asked, curve, monitor, npy, npz, read, read_one

FOLDER = "dqn/CartPole-v1"


def log(first=1, header="step,return"):
    return f"{header}\n10,{first}\n35,{first + 1}\n47,{first + 5}\n"


def episodes(first, start=100.0):
    return monitor(f"{first},10,1.5\n{first + 1},20,3.5\n", "CartPole-v1", start)


def runs(files, **overrides):
    contents = read(files, **overrides)
    assert not contents.questions
    return [found.record for found in contents.runs]


@pytest.mark.parametrize(
    ("names", "later", "sizes"),
    [
        (("0", "1"), 0.1, [4]),
        (("0.0", "0.1"), 0.1, [4]),
        (("0", "1"), 86_400, [2, 2]),
        (("run1", "run2"), 0.1, [2, 2]),
        (("dqn_1", "dqn_2"), 0.1, [2, 2]),
    ],
)
def test_only_the_monitors_of_one_vector_environment_are_merged(names, later, sizes):
    first, second = (f"{FOLDER}/{name}.monitor.csv" for name in names)
    found = runs({first: episodes(1), second: episodes(5, 100 + later)})
    assert [len(curve(record)) for record in found] == sizes
    assert {record.info.label for record in found} == {"dqn"}


@pytest.mark.parametrize("name", ["{}.monitor.csv", "{}/monitor.csv"])
def test_a_monitor_of_tests_is_skipped(name):
    train, test = (f"{FOLDER}/{name.format(phase)}" for phase in ("train", "test"))
    contents = read({train: episodes(1), test: episodes(5)})
    assert [[*found.record.episodes] for found in contents.runs] == [["train"]]
    assert curve(contents.runs[0].record) == [(10, 1), (30, 2)]
    assert [skipped.file for skipped in contents.skipped] == [test]


@pytest.mark.parametrize(
    "files",
    [
        {
            f"{FOLDER}/seed1/train.csv": log(),
            f"{FOLDER}/seed1/eval.csv": log(7, "step,mean_return"),
        },
        {f"train/{FOLDER}/run1.csv": log(), f"eval/{FOLDER}/run1.csv": log(7)},
        {f"{FOLDER}/log.csv": "step,return,eval/mean_return\n10,1,7\n35,2,8\n47,6,12\n"},
    ],
)
def test_evaluations_are_stored_at_their_steps_beside_the_training_episodes(files):
    record = read_one(files)
    assert curve(record) == [(10, 1), (35, 2), (47, 6)]
    assert curve(record, "eval") == [(10, 7), (35, 8), (47, 12)]
    assert not record.info.already_means


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (("dqn_100_run1", "dqn_1000_run1"), ["dqn_100", "dqn_1000"]),
        (("dqn_100/seed1", "dqn_1000/seed2"), ["dqn_100", "dqn_1000"]),
        (("seed1/dqn_1/log", "seed2/dqn_2/log"), ["dqn", "dqn"]),
        (("dqn_20240131_run1", "dqn_20240201_run2"), ["dqn", "dqn"]),
    ],
)
def test_a_number_after_the_algorithm_is_a_value_if_something_else_counts_runs(names, labels):
    found = runs({f"CartPole-v1/{name}.csv": log(n) for n, name in enumerate(names)})
    assert [record.info.label for record in found] == labels


@pytest.mark.parametrize(
    "names",
    [("dqn/run1", "averaged_dqn/run2"), ("dqn/log", "dqn/test"), ("dqn/10/run1", "dqn/20/run1")],
)
def test_paths_that_differ_in_more_than_a_run_are_not_pooled_unasked(names):
    files = {f"CartPole-v1/{name}.csv": log(n) for n, name in enumerate(names)}
    assert asked(files) == {"label"}
    assert len(runs(files, label="dqn")) == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.csv", "step,config.lr,return\n10,0.1,1\n10,0.2,5\n35,0.1,2\n35,0.2,6\n"),
        ("log.csv", "lr,run,step,return\n0.1,a,10,1\n0.1,a,35,2\n0.2,b,10,5\n0.2,b,35,6\n"),
        ("log.csv", "lr;run;step;return\n0,1;a;10;1\n0,10;a;35;2\n0,2;b;10;5\n0,2;b;35;6\n"),
        (
            "log.json",
            json.dumps(
                [
                    {"seed": 1, "config": {"lr": lr}, "steps": [10, 35], "returns": [r, r + 1]}
                    for lr, r in ((0.1, 1), (0.2, 5))
                ]
            ),
        ),
    ],
)
def test_a_column_of_parameters_keeps_runs_apart(name, text):
    assert [(r.info.params, curve(r)) for r in runs({f"{FOLDER}/{name}": text})] == [
        ({"lr": 0.1}, [(10, 1), (35, 2)]),
        ({"lr": 0.2}, [(10, 5), (35, 6)]),
    ]


def test_a_parameter_that_changes_along_a_run_splits_nothing_and_is_listed():
    text = "step,params.lr,return\n10,0.2,1\n35,0.2,5\n47,0.1,2\n80,0.1,6\n"
    contents = read({f"{FOLDER}/log.csv": text})
    assert [len(curve(found.record)) for found in contents.runs] == [4]
    assert "'params.lr'" in contents.skipped[0].reason


def test_the_client_sends_hydras_configuration_and_it_gives_the_parameters(tmp_path):
    (tmp_path / ".hydra").mkdir()
    (tmp_path / "log.csv").write_text(log())
    (tmp_path / ".hydra/config.yaml").write_text("env: {id: CartPole-v1}\nlr: 0.1\n")
    files = {name: upload.read() for name, upload in gather([tmp_path], None)}
    info = read_one(files, label="dqn").info
    assert (info.environment, info.params) == ("CartPole-v1", {"lr": 0.1})


def test_two_rows_of_returns_are_two_runs():
    files = {"dqn_CartPole-v1_returns.npy": npy([[1, 2, 3], [4, 5, 6]])}
    assert [curve(record) for record in runs(files, step_scale=10, points="means")] == [
        [(0, 1), (10, 2), (20, 3)],
        [(0, 4), (10, 5), (20, 6)],
    ]


def test_an_array_of_lengths_adds_up_to_the_steps():
    record = read_one({f"{FOLDER}/log.npz": npz(returns=[1, 2], episode_steps=[10, 25])})
    assert curve(record) == [(10, 1), (35, 2)]


def test_what_may_be_a_running_total_is_asked_about():
    files = {f"{FOLDER}/log.csv": log(header="step,cumulative_reward")}
    assert asked(files) == {"return_column"}
    assert len(curve(read_one(files, return_column=["cumulative_reward"]))) == 3


def test_a_unit_does_not_say_how_many_steps_a_call_to_a_logger_is():
    files = {"dqn/Pong/history.csv": log(header="_step,return")}
    assert "step_scale" in asked(files, unit="steps")


def test_what_holds_for_a_whole_file_is_refused_for_one_of_its_runs():
    files = {f"{FOLDER}/all.csv": "seed,step,return\n1,10,1\n2,10,2\n"}
    with pytest.raises(InvalidInput, match="phase holds for a whole file"):
        read(files, corrections=[{"files": "all.csv", "run": 1, "phase": "eval"}])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt.gz", gzip.compress(b"started\n" * 100, mtime=0)[:-9]),
        ("buffer.npz", npz(obs=np.zeros((3, 4)), actions=[0, 1, 0], rewards=[1, 1, 1])),
        ("loss.csv", log(header="step,value")),
        ("summary.csv", "algo,env,seed,steps,final_return\ndqn,CartPole-v1,1,47,6\n"),
        ("reward_map.npy", npy(np.zeros((4, 4, 3)))),
        ("returns.npy", npy(np.zeros((50, 3)))),
        ("dqn_losses.npy", npy([3, 2, 1])),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_file_with_no_curve_of_returns_is_skipped(name, content):
    contents = read({f"{FOLDER}/seed1/log.csv": log(), f"{FOLDER}/seed1/{name}": content})
    assert (len(contents.runs), contents.questions) == (1, [])
    assert [skipped.file for skipped in contents.skipped] == [f"{FOLDER}/seed1/{name}"]


def test_a_list_beside_the_curves_of_a_json_object_is_written_out_once(monkeypatch):
    note = list(range(50))
    text = json.dumps({"step": [10, 35, 47], "return": [1, 2, 6], "note": note})
    dumped, dumps = [], json.dumps
    monkeypatch.setattr(
        json, "dumps", lambda value, **options: dumped.append(value) or dumps(value, **options)
    )
    assert len(curve(read_one({f"{FOLDER}/log.json": text}))) == 3
    assert dumped.count(note) == 1


@pytest.mark.parametrize(("number", "status"), [(3, "succeeded"), (4, "failed"), (5, "cancelled")])
def test_a_run_of_mlflows_keeps_its_status_and_leaves_its_artifacts(number, status):
    files = {
        "meta.yaml": f"status: {number}\n",
        "metrics/return": "1700000000000 1 10\n1700000001000 2 35\n",
        "artifacts/episodes.csv": log(),
    }
    files = {f"{FOLDER}/mlruns/1/abc/{name}": text for name, text in files.items()}
    assert read_one(files).info.status == status


@pytest.mark.parametrize(
    ("stated", "status"),
    [("COMPLETED", "succeeded"), ("FAILED", "failed"), ("INTERRUPTED", "cancelled")],
)
def test_a_run_of_sacreds_keeps_its_status(stated, status):
    files = {
        f"{FOLDER}/1/metrics.json": json.dumps({"return": {"steps": [10, 35], "values": [1, 2]}}),
        f"{FOLDER}/1/run.json": json.dumps({"status": stated}),
    }
    assert read_one(files).info.status == status


def test_a_row_of_dashes_is_not_taken_for_the_header():
    text = "step,return,lr,loss\n-,-,-,-\n10,1,0.1,3\n35,2,0.1,4\n"
    assert curve(read_one({f"{FOLDER}/log.csv": text})) == [(10, 1), (35, 2)]

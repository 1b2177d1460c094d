"""Other tools' own files, and the figures that are known for them."""

import pytest

from tests.support.data import real_results
from tests.support.stores import only_sqlite
from tests.support.uploads import upload_folder


def compare(api, answer, baseline, **query):
    query = {"experiment": answer["experiment_id"], "baseline": baseline, **query}
    report = api.get("/comparison", params=query).json()
    return report, {(row["task"], row["label"]): row for row in report["rows"]}


def figures(row):
    return row["horizon"], row["auppr"]["value"], row["score"]["value"]


@only_sqlite
def test_dopamine_baselines_give_the_known_figures(api):
    answer = upload_folder(api, real_results("dopamine"))
    assert len(answer["run_ids"]) == 15 * 6 * 5
    assert not answer["warnings"]
    report, rows = compare(api, answer, "DQN", label=["DQN", "Rainbow"])
    assert figures(rows["Pong", "Rainbow"]) == pytest.approx((49_750_000, 1.211157, 20.179507))
    assert figures(rows["Enduro", "Rainbow"]) == pytest.approx((49_750_000, 3.093051, 2200.16))
    assert rows["Pong", "DQN"]["score"]["value"] == pytest.approx(16.609718)
    [rainbow] = (row for row in report["aggregates"] if row["label"] == "Rainbow")
    means = [rainbow[f"auppr_{name}"]["value"] for name in ("mean", "median", "geometric_mean")]
    assert means == pytest.approx([2.070923, 1.897799, 1.918042])


def test_rl_zoo_folders_give_the_known_figures(api):
    answer = upload_folder(api, real_results("sb3-zoo"))
    assert len(answer["run_ids"]) == 6
    assert [skipped["file"] for skipped in answer["skipped"]] == ["sb3-zoo/LICENSE"]
    [run] = api.get("/runs", params={"label": "dqn", "environment": "Pong"}).json()["items"]
    assert (run["episodes"], run["step"], run["seed"]) == (5_877, 10_032_041, 3_212_833_549)
    assert (run["score"], run["params"]["learning_rate"]) == pytest.approx((20.44, 1e-4))
    assert run["environment_params"] == {"sticky_actions": 0.0, "frames_per_step": 4}
    _, rows = compare(api, answer, "dqn")
    assert figures(rows["Pong", "ppo"]) == pytest.approx((10_027_746, 0.96473, 20.98), abs=5e-3)
    assert rows["Pong", "ppo"]["auppr"]["value"] == pytest.approx(0.96473, abs=1e-5)
    assert rows["Pong", "dqn"]["sc"]["steps"] == 1_102_168
    _, rows = compare(api, answer, "dqn", until=1_000_000)
    assert figures(rows["Enduro", "ppo"]) == pytest.approx((1_000_000, 3.3421, 173.99), abs=5e-3)


@only_sqlite
def test_event_files_import_or_say_why_they_hold_nothing(api):
    answer = upload_folder(api, real_results("tensorboard"))
    dqn, prioritised = answer["runs"]
    assert (dqn["label"], prioritised["label"], dqn["task"]) == ("DQN", "PER-DQN", "Pong")
    assert (dqn["episodes"], dqn["step"], dqn["last_return"]) == (1_175, 2_496_828, 5.0)
    empty = [found["reason"] for found in answer["skipped"] if "MountainCar" in found["file"]]
    assert empty == ["holds no scalars"]

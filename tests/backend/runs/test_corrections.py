"""PATCH /runs/{id}: correcting what a run's files or script got wrong."""

import pytest

from foray.runs.service import get_run
from tests.support.data import store_run
from tests.support.stores import only_sqlite
from tests.support.uploads import upload

LOG = "step,return\n100,1\n230,2\n300,6\n"


def imported(api, path="dqn/PongNoFrameskip-v4/seed1.csv", **overrides):
    [run_id] = upload(api, {path: LOG}, experiment="e", **overrides)["run_ids"]
    return run_id


def correct(api, run_id, **corrections):
    response = api.patch(f"/runs/{run_id}", json=corrections)
    assert response.is_success, response.text
    assert response.json() == api.get(f"/runs/{run_id}").json()
    return response.json()


def test_the_score_follows_the_kind_of_points(api):
    run_id = imported(api)
    assert api.get("/comparison").json()["rows"][0]["score"]["value"] == 3
    assert correct(api, run_id, points="means")["score"] == 6
    assert api.get("/comparison").json()["rows"][0]["score"]["value"] == 6
    assert correct(api, run_id, points="episodes")["score"] == 3


def test_the_task_and_optimum_follow_the_environment(api):
    run_id = imported(api, frames_per_step=4)
    run = correct(api, run_id, environment="breakout")
    assert (run["task"], run["frames_per_step"]) == ("Breakout", 4)
    assert run["environment_params"] == {"sticky_actions": 0, "frames_per_step": 4}
    run = correct(api, run_id, environment="ALE/Breakout-v5")
    assert run["environment_params"]["sticky_actions"] == 0.25
    run = correct(api, run_id, environment="DeepSea(size=20)")
    assert (run["task"], run["environment_params"]) == ("DeepSea(size=20)", {"size": 20})
    assert (run["optimum"], run["frames_per_step"]) == (pytest.approx(0.99), None)
    run = correct(api, run_id, environment="Hopper-v4")
    assert (run["task"], run["environment_params"], run["optimum"]) == ("Hopper-v4", {}, None)


@only_sqlite
def test_a_seed_and_frames_per_step_can_be_given_and_made_unknown_again(api):
    run_id = imported(api)
    run = correct(api, run_id, seed=7, frames_per_step=4)
    assert (run["seed"], run["environment_params"]["frames_per_step"]) == (7, 4)
    assert correct(api, run_id, notes="checked")["seed"] == 7
    run = correct(api, run_id, seed=None, frames_per_step=None)
    assert (run["seed"], run["frames_per_step"]) == (None, None)
    assert run["environment_params"] == {"sticky_actions": 0}


@only_sqlite
def test_parameters_are_set_one_by_one_and_a_null_removes_one(api):
    run_id = imported(api)
    correct(api, run_id, params={"lr": 0.1, "gamma": 0.9})
    assert correct(api, run_id, params={"lr": None, "n": 3})["params"] == {"gamma": 0.9, "n": 3}


@only_sqlite
def test_a_trained_run_takes_only_a_label(api, db):
    run_id = store_run(db, source="trained")
    before = api.get(f"/runs/{run_id}").json()
    for name, value in {
        "seed": 99,
        "environment": "Hopper-v4",
        "algorithm": "ppo",
        "points": "means",
        "frames_per_step": 3,
        "params": {"gamma": 0.1},
    }.items():
        refusal = api.patch(f"/runs/{run_id}", json={"label": "other", name: value})
        assert (refusal.status_code, refusal.json()["errors"][0]["field"]) == (409, name)
    assert api.get(f"/runs/{run_id}").json() == before
    assert correct(api, run_id, label="mine", seed=before["seed"])["label"] == "mine"


@only_sqlite
def test_a_new_label_takes_a_run_out_of_the_line_that_it_was_merged_into(api, db):
    run_id = store_run(db, source="trained", line="merged")
    for label, line in (("ddqn", "merged"), ("mine", None)):
        correct(api, run_id, label=label)
        with db.read() as session:
            assert get_run(session, run_id).line == line

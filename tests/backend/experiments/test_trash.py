from datetime import datetime, timedelta

import pytest

from foray.experiments.tables import Experiment
from foray.runs.tables import Run
from foray.scheduling import leases
from foray.server.dispatcher import Dispatcher
from tests.support.data import store_run
from tests.support.queueing import add_worker, ago, change, claim, end, queue_run, read_run
from tests.support.uploads import upload

LAUNCH = {"agents": ["random"], "environments": ["RiverSwim"], "seeds": [0, 1], "episodes": 9}
OPENING = {"experiment": "mine", "algorithm": "ppo", "environment": "Pong", "key": "a"}


def run_ids(api):
    return [run["id"] for run in api.get("/runs").json()["items"]]


def in_trash(api):
    return [(i["kind"], i["id"], i["run_count"]) for i in api.get("/trash").json()["items"]]


def tidy(resources):
    duties = Dispatcher(resources)
    duties.tidy()
    duties.purge()


def test_a_deleted_run_comes_back_whole(api, db, resources):
    run_id = store_run(db, [5, 9], [1, 2], metrics={"loss": {5: 0.5}}, notes="good")
    resources.store.write(f"runs/{run_id}/file", b"weights")
    change(db, Run, run_id, created_at=ago(days=90))

    def everything():
        run = api.get(f"/runs/{run_id}").json()
        points = [api.get(f"/runs/{run_id}/{it}?format=csv").text for it in ("episodes", "metrics")]
        return run | {"revision": 0}, points, api.get("/comparison").json()["rows"]

    before = everything()
    assert api.delete(f"/runs/{run_id}").status_code == 204
    tidy(resources)
    assert "is in the trash" in api.get(f"/runs/{run_id}").json()["detail"]
    assert run_ids(api) == []
    [item] = api.get("/trash").json()["items"]
    assert (item["title"], item["experiment"]) == ("ddqn on CartPole-v1, seed 0", "test")
    deleted, expires = (datetime.fromisoformat(item[at]) for at in ("deleted_at", "expires_at"))
    assert expires - deleted == timedelta(days=30)

    for _ in range(2):
        assert api.post(f"/runs/{run_id}/restore").json()["id"] == run_id
    assert everything() == before
    assert resources.store.read(f"runs/{run_id}/file") == b"weights"
    assert in_trash(api) == []


def test_an_experiment_comes_back_without_the_runs_deleted_before_it(api, db, resources):
    api.post("/experiments", json=LAUNCH)
    change(db, Experiment, 1, created_at=ago(days=90))
    api.delete("/runs/1")
    api.delete("/experiments/1")
    tidy(resources)
    assert in_trash(api) == [("experiment", 1, 1)]
    assert "is in the trash" in api.get("/experiments/1").json()["detail"]
    assert "experiment, 1, is in the trash" in api.post("/runs/2/restore").json()["detail"]

    assert api.post("/experiments/1/restore").json()["counts"]["cancelled"] == 1
    assert (run_ids(api), in_trash(api)) == ([2], [("run", 1, 1)])
    assert api.post("/experiments/1/resume").json()["run_ids"] == [2]


def test_the_trash_keeps_things_for_thirty_days(api, db, resources):
    for name, days in (("old", 30.01), ("recent", 29.99)):
        number = store_run(db, [5], [1], experiment=name)
        resources.store.write(f"runs/{number}/file", b"")
        api.delete(f"/experiments/{number}")
        moment = ago(days=days)
        for table in (Experiment, Run):
            change(db, table, number, trashed_at=moment)
    tidy(resources)
    assert in_trash(api) == [("experiment", 2, 1)]
    assert (read_run(db, 1), resources.store.find("runs")) == (None, ["runs/2/file"])
    assert api.post("/experiments/1/restore").json()["detail"] == "there is no experiment 1"


def test_only_what_is_in_the_trash_can_be_removed_for_good(api, db, resources):
    for _ in range(3):
        api.post("/experiments", json=LAUNCH)
    assert api.delete("/trash/runs/1").json()["detail"] == "run 1 is not in the trash"
    for path in ("/runs/1", "/runs/3", "/experiments/2", "/runs/5", "/experiments/3"):
        api.delete(path)
    assert api.delete("/trash/experiments/1").status_code == 404
    assert in_trash(api) == [("experiment", 3, 1), ("experiment", 2, 1), ("run", 1, 1)]

    assert api.delete("/trash/runs/1").status_code == 204
    assert api.delete("/trash/experiments/2").status_code == 204
    assert api.post("/runs/1/restore").status_code == 404
    tidy(resources)
    assert [number for number in range(1, 7) if read_run(db, number)] == [2, 5, 6]
    assert api.delete("/trash").status_code == 204
    tidy(resources)
    assert [number for number in range(1, 7) if read_run(db, number)] == run_ids(api) == [2]
    assert in_trash(api) == []


@pytest.mark.parametrize("worker_lives", [True, False])
def test_a_run_that_was_training_comes_back_cancelled(api, db, resources, worker_lives):
    run_id = queue_run(db)
    claimed = claim(resources, add_worker(db))
    api.delete(f"/runs/{run_id}")
    assert api.get("/workers").json()["items"][0]["status"] == "busy"
    if worker_lives:
        end(resources, claimed, "cancelled")
    else:
        change(db, Run, run_id, lease_expires_at=ago(seconds=1))
        with db.write() as session:
            leases.take_back(session, resources.settings, leases.overdue(session), "Silent.")
    assert api.post(f"/runs/{run_id}/restore").json()["status"] == "cancelled"
    assert api.post(f"/runs/{run_id}/resume").json()["status"] == "queued"


def test_a_script_logs_on_after_an_undo(api):
    run = api.post("/runs", json=OPENING).json()
    log = {"attempt": run["attempt"], "episodes": [{"index": 0, "step": 5, "return": 1}]}
    api.delete("/runs/1")
    assert api.post("/runs/1/log", json=log).status_code == 404
    api.post("/runs/1/restore")
    assert {"status": "running", "episodes": 1}.items() <= api.post(
        "/runs/1/log", json=log
    ).json().items()


@pytest.mark.parametrize("way", ["added", "logged", "imported", "imported longer"])
def test_a_run_made_in_place_of_a_deleted_one_is_new_and_bars_its_return(api, way):
    def make(again):
        if way == "added" and again:
            api.post("/experiments/1/runs", json={"seeds": [0]})
        elif way == "added":
            api.post("/experiments", json=LAUNCH | {"seeds": [0, 1]})
        elif way == "logged":
            api.post("/runs", json=OPENING)
        else:
            rows = "step,return,length\n5,1,5\n9,2,4\n" + "12,3,3\n" * (again and "longer" in way)
            upload(api, {"log.csv": rows}, algorithm="ppo", environment="CartPole-v1")

    make(again=False)
    api.delete("/runs/1")
    others = run_ids(api)
    make(again=True)
    [twin] = set(run_ids(api)) - {*others, 1}

    refusal = api.post("/runs/1/restore")
    assert refusal.status_code == 409
    assert f"Delete run {twin} first" in refusal.text
    api.delete(f"/runs/{twin}")
    assert api.post("/runs/1/restore").status_code == 200
    assert run_ids(api) == [1, *others]


def test_a_launchs_key_passes_on_once_its_experiment_is_deleted(api):
    def launch():
        return api.post("/experiments", json=LAUNCH, headers={"Idempotency-Key": "k"}).json()["id"]

    assert launch() == launch() == 1
    api.delete("/experiments/1")
    assert launch() == launch() == 2
    assert api.post("/experiments/1/restore").status_code == 200


def test_a_restored_run_has_followed_the_renaming_of_its_label(api):
    api.post("/experiments", json=LAUNCH)
    api.delete("/runs/1")
    api.patch("/experiments/1", json={"labels": {"random": "uniform"}})
    assert api.post("/runs/1/restore").json()["label"] == "uniform"

import pytest

from tests.support.reports import report, store_flat
from tests.support.stores import only_sqlite
from tests.support.tuning import runs_of, train

pytestmark = only_sqlite

GRID = {
    "name": "grid",
    "agents": [{"algorithm": "oppo", "grid": {"learning_rate": [0.1, 0.3, 1]}}, "random"],
    "environments": ["RiverSwim", {"name": "DeepSea", "episodes": 7}],
    "seeds": [0, 4],
    "episodes": 5,
}
# RiverSwim's optimum is about 3.4 and DeepSea's 1, so only scaled results favour 0.3.
RETURNS = {"RiverSwim": {0.1: 3, 0.3: 2, 1: 0}, "DeepSea": {0.1: 0.1, 0.3: 0.8, 1: 0.9}}


def returns(run):
    return RETURNS[run.environment].get(run.params.get("learning_rate"), 0)


def picked(answer):
    return [row["setting"]["learning_rate"] for row in answer["rows"] if row["setting"]]


def test_one_setting_wins_across_tasks_and_says_how_it_was_picked(api, db):
    api.post("/experiments", json=GRID)
    train(db, returns)
    assert picked(report(api, reduce="best")) == [1, 0.1]
    overall = report(api, reduce="best_overall", baseline="oppo")
    assert picked(overall) == [0.3, 0.3]
    assert overall["baseline"] == "oppo (best of 3)"
    assert overall["labels"] == ["oppo (best of 3)", "random"]
    latex = api.get("/comparison", params={"reduce": "best_overall", "format": "latex"}).text
    assert "Picked across tasks, on the seeds shown: oppo (best of 3)." in latex


def test_a_setting_that_lacks_a_task_cannot_win_across_tasks(api, db):
    for rate, task, level in (1, "A", 1), (1, "B", 1), (2, "A", 50):
        store_flat(db, "dqn", level, environment=task, params={"learning_rate": rate})
    assert [row["score"]["value"] for row in report(api, reduce="best_overall")["rows"]] == [1, 1]
    assert "did not train dqn" in api.post("/comparison/winners").json()["detail"]


@pytest.mark.parametrize(("reduce", "rates"), [("best", (1, 0.1)), ("best_overall", (0.3, 0.3))])
def test_winners_run_on_new_seeds_in_an_experiment_of_their_own(api, db, reduce, rates):
    api.post("/experiments", json=GRID)
    query = {"experiment": 1, "reduce": reduce}
    train(db, returns)
    made = api.post("/comparison/winners", params=query).raise_for_status().json()
    runs = runs_of(api, made)
    assert (made["id"], made["run_ids"]) == (2, [run["id"] for run in runs])
    found = [
        (r["label"], r["budget"]["episodes"], r["params"].get("learning_rate"), r["seed"])
        for r in runs
    ]
    assert found == [
        (label, episodes, rate if label == "oppo" else None, seed)
        for episodes, rate in zip((7, 5), rates, strict=True)
        for seed in (5, 6)
        for label in ("oppo", "random")
    ]
    api.post("/experiments/1/runs", json={"seeds": [9]})
    assert api.post("/comparison/winners", params=query).status_code == 409

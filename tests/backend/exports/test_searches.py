from sqlalchemy import select

from foray.experiments.searches.tables import Search
from foray.tuning.searching import advance_searches
from tests.support.reports import report
from tests.support.tuning import ALONE, finish, launch, runs_of, train, tuning_of


def test_a_search_travels_in_an_archive_and_a_later_one_completes_it(api, db):
    def carry(source, name="copy"):
        archive = api.get(f"/experiments/{source['id']}/export").content
        files = {"files": ("fair.zip", archive)}
        return api.post("/imports", files=files, data={"experiment": name})

    def without_ids(launched):
        found = tuning_of(api, launched)
        for part in (*found["agents"], *found["agents"][0]["trials"]):
            part["run_ids"] = len(part["run_ids"])
        return found | {"id": None}

    launched = launch(api, **ALONE)
    advance_searches(db)
    train(db)
    advance_searches(db)
    copy = {"id": carry(launched).raise_for_status().json()["experiment_id"]}
    [agent] = tuning_of(api, copy)["agents"]
    assert (agent["status"], len(agent["trials"]), agent["run_ids"]) == ("stopped", 3, [])
    again = {"agents": ALONE["agents"], "environments": ["RiverSwim"]}
    refusal = api.post(f"/experiments/{copy['id']}/runs", json=again)
    assert (refusal.status_code, "is unfinished" in refusal.text) == (422, True)

    finish(db)
    carry(launched).raise_for_status()
    assert without_ids(copy) == without_ids(launched)
    rates = {run["params"]["learning_rate"] for run in runs_of(api, copy, trials=False)}
    assert rates == {*tuning_of(api, launched)["agents"][0]["chosen"].values()}
    assert report(api, experiment=copy["id"])["labels"] == ["oppo"]

    rows = api.get(f"/experiments/{launched['id']}/export", params={"format": "episodes"}).text
    assert (",oppo," in rows, "trial" in rows) == (True, False)

    unequal = carry(launch(api, **ALONE, name="more", tuning={"trials": 9}))
    assert (unequal.status_code, "tuned alike" in unequal.text) == (409, True)


def test_a_search_whose_levels_do_not_say_bounded_agrees_with_its_own_archive(api, db):
    launched = launch(api)
    finish(db)
    with db.write() as session:
        for search in session.scalars(select(Search)):
            plain = {"zero": 0, "one": 0.1, "source": "presets"}
            search.levels = dict.fromkeys(search.levels, plain)
    before = tuning_of(api, launched)
    assert before["agents"][0]["best_so_far"][-1] > 2
    files = {"files": ("fair.zip", api.get(f"/experiments/{launched['id']}/export").content)}
    api.post("/imports", files=files, data={"experiment": "fair"}).raise_for_status()
    assert tuning_of(api, launched) == before

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from sqlalchemy.orm import object_session

from foray.analysis.expected_best import expected_best
from foray.catalog.resolve import resolve_task
from foray.experiments.purge import purge
from foray.experiments.searches.levels import Scale
from foray.infra.db import Database
from foray.records import Metric, Points
from foray.runs.tables import Run
from foray.series.write import append_metrics
from foray.tuning.searching import advance_searches
from tests.support.queueing import add_worker, change, claim, end
from tests.support.reports import report
from tests.support.stores import only_sqlite
from tests.support.tuning import ALONE, FAIR, RATES, finish, launch, peak, runs_of, train, tuning_of


def status_of(api, launched):
    return api.get(f"/experiments/{launched['id']}").json()["status"]


def add(api, launched, **addition):
    return api.post(f"/experiments/{launched['id']}/runs", json=addition)


def appendix_of(api, launched):
    return api.get(f"/experiments/{launched['id']}/tuning", params={"format": "markdown"}).text


def settings_of(agent):
    return [trial["params"] for trial in agent["trials"]]


@only_sqlite
def test_each_agent_gets_its_trials_and_its_winner_runs_on_the_reported_seeds(api, db):
    launched, progress = launch(api), []
    advance_searches(db)
    while train(db):
        experiment = api.get(f"/experiments/{launched['id']}").json()
        progress.append(experiment["progress"])
        assert (experiment["status"] == "succeeded") == (experiment["progress"] == 1)
        advance_searches(db)
    assert progress == sorted(progress)
    assert progress[-2] < progress[-1] == 1
    runs = {run["id"]: run for run in runs_of(api, launched)}
    assert len(runs) == launched["run_count"]
    rlspo, oppo = tuning_of(api, launched)["agents"]
    assert rlspo["trials"][0]["params"] == {"learning_rate": 0.3, "samples": 25}
    for agent in rlspo, oppo:
        assert len(agent["trials"]) == 4
        for trial in agent["trials"]:
            own = [runs[run_id] for run_id in trial["run_ids"]]
            assert [(r["seed"], r["budget"]["episodes"]) for r in own] == [(100, 10)] * 2
            assert all(run["params"].items() >= trial["params"].items() for run in own)
        assert agent["chosen"] == max(agent["trials"], key=lambda trial: trial["value"])["params"]
        reported = [run for run in runs.values() if run["label"] == agent["label"]]
        assert [(r["seed"], r["episodes"]) for r in reported] == [(0, 20)] * 2 + [(1, 20)] * 2
        assert all(run["params"].items() >= agent["chosen"].items() for run in reported)

    compared = report(api, experiment=launched["id"])
    assert compared["labels"] == ["oppo", "random", "rlspo"]
    assert {task["horizon"] for task in compared["tasks"]} == {200}
    assert len(report(api, experiment=launched["id"], trials=True)["labels"]) == 3 + 8
    assert report(api, id=oppo["trials"][1]["run_ids"])["labels"] == ["oppo (trial 2)"]


@only_sqlite
@pytest.mark.parametrize(("objective", "result"), [("area", 0.45), ("score", 0.5)])
def test_a_trials_value_is_its_result_between_random_play_and_the_optimum(
    api, db, objective, result
):
    launched = launch(api, tuning={"trials": 1, "objective": objective})
    # The area is that of 0 for ten steps, and then of straight lines between 0 and 1.
    finish(db, lambda run: np.resize([0.0, 1.0], run.budget_episodes))
    facts = [resolve_task(name).facts for name in FAIR["environments"]]
    scaled = fmean((result - f.random_score) / (f.optimum - f.random_score) for f in facts)
    for agent in tuning_of(api, launched)["agents"]:
        assert agent["trials"][0]["value"] == pytest.approx(scaled)


@only_sqlite
def test_without_references_the_presets_fix_the_levels_for_every_agent(api, db):
    def searching(name):
        return {"algorithm": name, "search": {"learning_rate": [1e-5, 1e-4, 1e-3]}}

    heights = {"ddqn": 40, "bdqn": 80, "dropout_ddqn": 200}
    agents = [searching("ddqn"), searching("bdqn")]
    launched = launch(api, agents=agents, environments=["Acrobot-v1"], tuning={"trials": 2})
    finish(db, lambda run: -499 + heights[run.algorithm] * (run.trial or 1))
    add(api, launched, agents=[searching("dropout_ddqn")])
    finish(db, lambda run: -499 + heights[run.algorithm] * (run.trial or 1))
    found = tuning_of(api, launched)
    assert found["levels"]["Acrobot-v1"]["source"] == "presets"
    values = [trial["value"] for agent in found["agents"] for trial in agent["trials"]]
    assert values == pytest.approx([0.5, 1, 1, 2, 2.5, 5])


@only_sqlite
def test_luck_on_a_task_where_the_preset_earns_little_does_not_pick_the_winner(api, db):
    games = [f"MinAtar/{name}" for name in ("Asterix", "Breakout", "Freeway", "Seaquest")]

    def returns(run):
        preset, other = (0.25, 2) if "Freeway" in run.task else (4, 2)
        return preset if run.trial == 1 else other

    agents = [{"algorithm": "ddqn", "search": RATES}]
    launched = launch(api, agents=agents, environments=games, tuning={"trials": 2})
    finish(db, returns)
    [agent] = tuning_of(api, launched)["agents"]
    values = [trial["value"] for trial in agent["trials"]]
    assert values == pytest.approx([1, (3 * 0.5 + 1.875) / 4])
    assert agent["chosen_trial"] == 1
    assert "one task cannot outweigh" in appendix_of(api, launched)


@pytest.mark.parametrize(("result", "value"), [(-3, -1.5), (-1, -1), (2, 0.5), (3, 1), (5, 1.5)])
def test_a_bounded_scale_draws_in_only_what_lies_beyond_its_unit(result, value):
    assert Scale(zero=1, one=3, source="presets", bounded=True).of(result) == value


@only_sqlite
@pytest.mark.parametrize("goal", ["max", "min"])
def test_tpe_closes_in_on_the_best_setting(api, db, goal):
    launched = launch(api, **ALONE, tuning={"trials": 18, "goal": goal})
    finish(db, lambda run: peak(run) * (1 if goal == "max" else -1))
    [agent] = tuning_of(api, launched)["agents"]
    misses = [abs(math.log10(each["learning_rate"] / 0.05)) for each in settings_of(agent)]
    # Uniform draws would miss by 0.545 decades on average.
    assert fmean(misses[-8:]) < 0.35
    assert agent["chosen_trial"] == 1 + np.argmin(misses)
    assert agent["best_so_far"][-1] == pytest.approx(agent["expected_best"][-1])


@only_sqlite
def test_the_same_seed_gives_the_same_trials(api, db):
    found = []
    for seed in (0, 0, 1):
        launched = launch(api, agents=FAIR["agents"][:1], tuning={"sampler_seed": seed})
        finish(db)
        found += map(settings_of, tuning_of(api, launched)["agents"])
    assert found[0] == found[1] != found[2]


def test_two_servers_never_double_a_trial(api, db, settings):
    launched, other = launch(api, environments=["RiverSwim"]), Database(settings.database_url)
    with ThreadPoolExecutor(4) as pool:
        while [*pool.map(advance_searches, [db, other] * 2)] and train(db):
            pass
    other.close()
    assert status_of(api, launched) == "succeeded"
    assert len(runs_of(api, launched)) == launched["run_count"]


@only_sqlite
def test_a_trial_that_diverges_loses_and_does_not_fail_the_experiment(api, db):
    launched = launch(api, **ALONE, tuning={"seeds": [100, 101]})
    finish(db, lambda run: {(2, 100): 99, (2, 101): None}.get((run.trial, run.seed), 1))
    [agent] = tuning_of(api, launched)["agents"]
    assert [trial["status"] == "failed" for trial in agent["trials"]] == [False, True, False, False]
    assert "not finite" in agent["trials"][1]["error"]
    assert (agent["chosen_trial"], status_of(api, launched)) == (1, "succeeded")
    assert api.get("/experiments", params={"status": "failed"}).json()["items"] == []
    assert api.post(f"/experiments/{launched['id']}/resume").status_code == 409


@only_sqlite
@pytest.mark.parametrize("cause", ["Every trial", "kept crashing"])
def test_what_is_no_settings_fault_stops_the_search_until_it_is_retried(api, resources, db, cause):
    launched = launch(api, **ALONE)
    if cause == "Every trial":
        finish(db, lambda run: None)
    else:
        advance_searches(db)
        worker = add_worker(db)
        for _ in range(resources.settings.max_crashes):
            end(resources, claim(resources, worker), "lost")
        finish(db)
    assert status_of(api, launched) == "failed"
    assert all(cause in run["error"] for run in runs_of(api, launched, trials=False))
    api.post(f"/experiments/{launched['id']}/resume", json={"status": ["failed"]})
    finish(db)
    [agent] = tuning_of(api, launched)["agents"]
    assert [trial["status"] for trial in agent["trials"]] == ["succeeded"] * 4
    assert status_of(api, launched) == "succeeded"


@only_sqlite
def test_a_search_goes_on_though_a_cancelled_trials_checkpoint_was_dropped(api, db):
    launched = launch(api, **ALONE)
    path = f"/experiments/{launched['id']}"
    advance_searches(db)
    change(db, Run, trial := runs_of(api, launched)[-1]["id"], checkpoint="a manifest")
    api.post(f"{path}/cancel")
    assert api.delete(f"{path}/checkpoints").json()["run_ids"] == [trial]
    api.post(f"{path}/resume").raise_for_status()
    finish(db)
    [agent] = tuning_of(api, launched)["agents"]
    assert [trial["status"] for trial in agent["trials"]] == ["succeeded"] * 4
    assert {run["status"] for run in runs_of(api, launched, trials=False)} == {"succeeded"}


@only_sqlite
@pytest.mark.parametrize(
    ("metric", "solved", "results", "winner"),
    [
        # Ten episodes of MountainCar hold at most 2,000 steps.
        ("steps_to_solve", 0, [2000] * 3, 1),
        ("steps_to_solve", 1, [2000, 2000, 9], 3),
        ("episodes_to_solve", 1, [10, 10, 9], 3),
    ],
)
def test_an_unsolved_trial_counts_with_all_that_its_budget_could_hold(
    api, db, metric, solved, results, winner
):
    def last_episode(run):
        time, flag = {1: (8, 0), 2: (6, 0)}.get(run.trial, (9, solved))
        metrics = Metric(metric, time, time), Metric("solved", time, flag)
        append_metrics(object_session(run), run.id, Points.by_name(metrics))
        return -200

    agents, tuning = [{"algorithm": "ddqn", "search": RATES}], {"objective": metric, "trials": 3}
    launched = launch(api, agents=agents, environments=["MountainCar-v0"], tuning=tuning)
    finish(db, last_episode)
    [agent] = tuning_of(api, launched)["agents"]
    assert [trial["results"]["MountainCar-v0"] for trial in agent["trials"]] == results
    assert agent["chosen_trial"] == winner
    assert "not be a measured time" in appendix_of(api, launched)


@only_sqlite
def test_a_metric_that_the_agent_lacks_stops_the_search_at_once(api, db):
    launched = launch(api, **ALONE, tuning={"objective": "gap", "goal": "min", "trials": 3})
    finish(db)
    *reported, _only_trial = runs_of(api, launched)
    assert ["unknown metric 'gap'" in run["error"] for run in reported] == [True, True]


@only_sqlite
def test_a_setting_that_is_refused_or_was_tried_costs_no_trial(api, db):
    agents = [
        {"algorithm": "pomd", "search": {"delta": {"low": 0.5, "high": 5}}},
        {"algorithm": "rlspo", "search": {"samples": [1, 2, 3]}},
    ]
    launched = launch(api, agents=agents, environments=["RiverSwim"], tuning={"trials": 7})
    finish(db)
    pomd, rlspo = map(settings_of, tuning_of(api, launched)["agents"])
    assert (pomd[0], rlspo[0]) == ({"delta": 0.5}, {"samples": 3})
    assert len({each["delta"] for each in pomd if each["delta"] < 1}) == len(rlspo) == 7
    assert len({each["samples"] for each in rlspo[:3]}) == 3
    assert rlspo[3:] == rlspo[:4]


@pytest.mark.parametrize(
    ("backend", "stop"), [("postgres", "cancel"), ("sqlite", "cancel a trial"), ("sqlite", "trash")]
)
def test_a_stopped_search_goes_on_where_it_was_when_it_is_resumed(api, db, stop):
    whole = launch(api, **ALONE)
    finish(db)
    launched = launch(api, **ALONE)
    path = f"/experiments/{launched['id']}"
    advance_searches(db)
    train(db)
    if stop == "cancel":
        # Between two trials, when none of them has a run to cancel.
        api.post(f"{path}/cancel")
    advance_searches(db)
    if stop == "cancel a trial":
        api.post(f"/runs/{runs_of(api, launched)[-1]['id']}/cancel")
    if stop == "trash":
        api.delete(path)
        finish(db)
        api.post(f"{path}/restore").raise_for_status()
    finish(db)
    [agent] = tuning_of(api, launched)["agents"]
    assert (status_of(api, launched), agent["status"]) == ("cancelled", "stopped")
    made = runs_of(api, launched)
    done = sum(run["status"] == "succeeded" for run in made)
    assert api.get(path).json()["progress"] == done / launched["run_count"] < 1
    api.post(f"{path}/resume", json={"episodes": 30}).raise_for_status()
    finish(db)
    assert settings_of(*tuning_of(api, launched)["agents"]) == settings_of(
        *tuning_of(api, whole)["agents"]
    )
    assert [run["episodes"] for run in runs_of(api, launched)] == [30] * 2 + [10] * 4


def test_a_deleted_run_of_an_open_trial_is_made_again_and_all_can_be_purged(api, db, resources):
    launched = launch(api, **ALONE)
    advance_searches(db)
    api.delete(f"/runs/{runs_of(api, launched)[-1]['id']}")
    finish(db)
    assert [run["trial"] for run in runs_of(api, launched)] == [None, None, 1, 2, 3, 4]
    api.delete(f"/experiments/{launched['id']}")
    api.delete("/trash").raise_for_status()
    list(purge(resources))
    assert api.get(f"/experiments/{launched['id']}/tuning").status_code == 404


@only_sqlite
def test_added_seeds_and_tasks_run_only_the_winner_whenever_they_are_added(api, db):
    launched = launch(api, **ALONE)
    assert add(api, launched, seeds=[2]).json()["run_count"] == 1
    finish(db)
    assert add(api, launched, seeds=[3]).json()["run_count"] == 1
    assert add(api, launched, environments=["RandomMDP"], episodes=5).json()["run_count"] == 4
    assert add(api, launched, **ALONE, tuning=FAIR["tuning"]).json()["run_count"] == 0
    assert add(api, launched, seeds=[100]).json()["errors"][0]["field"] == "seeds"
    finish(db)
    [agent] = tuning_of(api, launched)["agents"]
    reported = runs_of(api, launched, trials=False)
    assert len(reported) == len(agent["run_ids"]) == 8
    assert {run["params"]["learning_rate"] for run in reported} == {*agent["chosen"].values()}
    assert agent["chosen_trial"] > 1


@only_sqlite
def test_an_added_agent_gets_the_same_tuning(api, db):
    launched = launch(api, **ALONE)
    finish(db)
    add(api, launched, environments=["DeepSea"])
    pomd = [{"algorithm": "pomd", "search": "default"}]
    unequal = add(api, launched, agents=pomd, tuning={"trials": 50})
    assert unequal.json()["errors"][0]["field"] == "tuning"
    assert add(api, launched, agents=pomd, environments=["DeepSea"]).json()["run_count"] == 2 + 4
    finish(db)
    first, added = tuning_of(api, launched)["agents"]
    assert (len(added["trials"]), added["budgets"]) == (4, first["budgets"])
    assert added["status"] == "finished"


@only_sqlite
def test_tuning_may_use_other_tasks_or_pick_a_winner_for_each(api, db):
    elsewhere = launch(api, **ALONE, tuning={"environments": ["DeepSea"]})
    agents = [{"algorithm": "oppo", "search": {"learning_rate": [0.1, 1]}}]
    apart = launch(api, agents=agents, tuning={"per_task": True, "trials": 2})
    finish(db, lambda run: run.params["learning_rate"] * (-1 if run.task == "RiverSwim" else 1))
    assert add(api, apart, environments=["RandomMDP"], episodes=20).json()["run_count"] == 2 + 2
    finish(db, lambda run: run.params["learning_rate"])
    tasks = {(run["trial"] is None, run["environment"]) for run in runs_of(api, elsewhere)}
    assert tasks == {(True, "RiverSwim"), (False, "DeepSea")}
    reported = runs_of(api, apart, trials=False)
    rates = {(run["environment"], run["params"]["learning_rate"]) for run in reported}
    assert rates == {("RiverSwim", 0.1), ("DeepSea", 1), ("RandomMDP", 1)}


@only_sqlite
def test_the_appendix_states_spaces_budgets_seeds_and_chosen_values(api, db):
    launched = launch(api, **ALONE)
    finish(db)
    [chosen] = tuning_of(api, launched)["agents"][0]["chosen"].values()
    text = api.get(f"/experiments/{launched['id']}/tuning", params={"format": "markdown"}).text
    assert rf"| oppo | learning\_rate | 0.01 to 1, log scale | {chosen} |" in text
    for words in ("4 trials of TPE", "on seed 100", "seeds 0, 1", "RiverSwim for 10 episodes"):
        assert words in text


def test_the_expected_best_of_k_is_the_mean_over_all_subsets():
    values = np.array([0.3, -1, 2, 0.3, 5, 1])
    wanted = [fmean(map(max, combinations(values, k))) for k in range(1, 7)]
    assert expected_best(values) == pytest.approx(wanted)

"""Runs that were stored before a protocol or a preset changed, beside runs of today."""

import pytest
from sqlalchemy import update

from foray.catalog.resolve import resolve_run
from foray.runs.tables import Run
from tests.support.data import store_run
from tests.support.reports import report
from tests.support.stores import only_sqlite

pytestmark = only_sqlite

ADDED = {"fire_at_start", "eval_epsilon", "batch_norm_rate", "batch_norm_next_states"}
FORMER_RULES = {"fire_at_start": True, "max_episode_frames": 108_000}
FORMER_PRESETS = {
    "paper": {},
    "dopamine": {"loss": "huber", "eval_epsilon": 0},
    "released_code": {
        "initial_weights": "uniform",
        "batch_norm_rate": 0.1,
        "batch_norm_next_states": False,
        "initial_head": "random",
        "regression_target": "max",
    },
}


def spec_of(preset, protocol, seed, params=None, rules=None):
    return resolve_run(
        "ddqn" if preset == "dopamine" else "bdqn",
        "Pong",
        preset=preset,
        params=params,
        environment_params={"protocol": protocol, **(rules or {})},
        seed=seed,
    )


def old_spec(preset, protocol):
    spec = spec_of(preset, protocol, 0, FORMER_PRESETS[preset], FORMER_RULES)
    return spec.model_copy(
        update={
            field: {
                name: value for name, value in getattr(spec, field).items() if name not in ADDED
            }
            for field in ("params", "environment_params")
        }
    )


def lines(api, db, *specs):
    for spec in specs:
        store_run(
            db, [900, 1_800], [-21, -20], **dict(spec), label=spec.algorithm, source="trained"
        )
    rows = report(api)["rows"]
    assert {row["task"] for row in rows} == {"Pong"}
    return sorted(len(row["run_ids"]) for row in rows)


@pytest.mark.parametrize(
    ("preset", "protocol", "sizes"),
    [
        ("paper", "default", [2]),
        ("paper", "dopamine", [1, 1]),
        ("paper", "bdqn_released", [1, 1]),
        ("dopamine", "default", [1, 1]),
        ("released_code", "default", [1, 1]),
    ],
)
def test_one_name_gives_one_line_only_where_it_still_means_the_same(
    api, db, preset, protocol, sizes
):
    assert lines(api, db, old_spec(preset, protocol), spec_of(preset, protocol, 1)) == sizes


@pytest.mark.parametrize(
    ("preset", "protocol"), [("dopamine", "dopamine"), ("released_code", "bdqn_released")]
)
def test_a_new_run_that_asks_for_the_former_rules_joins_the_old_line(api, db, preset, protocol):
    new = spec_of(preset, protocol, 1, FORMER_PRESETS[preset], FORMER_RULES)
    assert lines(api, db, old_spec(preset, protocol), new) == [2]


@pytest.mark.parametrize("addition", [{"seeds": [1]}, {"environments": ["Enduro"]}])
def test_what_is_added_to_an_old_experiment_plays_by_its_rules(api, db, addition):
    launch = {
        "agents": [{"algorithm": "bdqn", "preset": "released_code"}],
        "environments": [{"name": "Pong", "params": {"protocol": "bdqn_released"}}],
        "seeds": [0],
    }
    experiment = api.post("/experiments", json=launch).raise_for_status().json()["id"]
    old = old_spec("released_code", "bdqn_released")
    with db.write() as session:
        session.execute(
            update(Run).values(params=old.params, environment_params=old.environment_params)
        )
    api.post(f"/experiments/{experiment}/runs", json=addition).raise_for_status()
    added = max(api.get("/runs").json()["items"], key=lambda run: run["id"])
    wanted = spec_of(
        "released_code", "bdqn_released", 1, FORMER_PRESETS["released_code"], FORMER_RULES
    )
    assert added["params"] == wanted.params
    assert added["environment_params"] == wanted.environment_params

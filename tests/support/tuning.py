"""Searches whose runs get made-up returns at once, with no worker."""

import math

import numpy as np
from sqlalchemy import select

from foray.records import Episodes
from foray.runs.tables import Run
from foray.scheduling.placement import QUEUED
from foray.series.write import append_episodes
from foray.tuning.searching import advance_searches

RATES = {"learning_rate": {"low": 0.01, "high": 1, "log": True}}
FAIR = {
    "name": "fair",
    "agents": [
        {"algorithm": "rlspo", "search": {**RATES, "samples": [1, 5, 25]}},
        {"algorithm": "oppo", "search": "default"},
        "random",
    ],
    "environments": ["RiverSwim", "DeepSea"],
    "seeds": [0, 1],
    "episodes": 20,
    "tuning": {"trials": 4, "seeds": [100], "episodes": 10},
}
ALONE = {"agents": [{"algorithm": "oppo", "search": RATES}], "environments": ["RiverSwim"]}


def launch(api, **changes):
    """`FAIR` with these changes. Those to `tuning` are merged."""
    tuning = {**FAIR["tuning"], **changes.pop("tuning", {})}
    answer = api.post("/experiments", json={**FAIR, **changes, "tuning": tuning})
    assert answer.status_code == 201, answer.text
    return answer.json()


def peak(run):
    """Highest at a learning rate of 0.05."""
    return 1 - abs(math.log10(run.params.get("learning_rate", 1) / 0.05)) / 4


def train(db, returns=peak):
    """End each run that a worker could take. `returns` gives None for one that diverges."""
    with db.write() as session:
        runs = session.scalars(select(Run).where(QUEUED)).all()
        for run in runs:
            if (value := returns(run)) is None:
                run.status, run.error = "failed", "The loss is not finite."
                continue
            index, unknown = np.arange(run.budget_episodes), np.full(run.budget_episodes, np.nan)
            values = np.broadcast_to(np.asarray(value, float), index.shape)
            episodes = Episodes(index, 10 * index + 10, values, unknown, unknown)
            append_episodes(session, run.id, "train", episodes)
            run.status, run.step, run.episodes = "succeeded", 10 * len(index), len(index)
    return len(runs)


def finish(db, returns=peak):
    advance_searches(db)
    while train(db, returns):
        advance_searches(db)
        advance_searches(db)


def tuning_of(api, launched):
    return api.get(f"/experiments/{launched['id']}/tuning").raise_for_status().json()


def runs_of(api, launched, **filters):
    query = {"experiment": launched["id"], "limit": 1_000, **filters}
    return api.get("/runs", params=query).raise_for_status().json()["items"]

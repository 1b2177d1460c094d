"""Results for tests: made-up runs, and the real files kept beside the checkout."""

from pathlib import Path

import pytest

from foray.experiments.service import open_experiment
from foray.records import Episode, Episodes, Metric, Points, RunInfo
from foray.runs.points import add_points
from foray.runs.service import run_columns
from foray.runs.tables import Run

ROOT = Path(__file__).parents[2]


def shared_data(*parts):
    path = ROOT.parent.joinpath("shared", "data", *parts)
    if not path.exists():
        pytest.skip(f"the real results in ../shared/data/{'/'.join(parts)} are absent")
    return path


def store_run(db, steps=(), returns=(), *, experiment="test", metrics=None, **info):
    """Store a run whose episodes end at `steps`. `metrics` is {name: {step: value}}."""
    info = {"algorithm": "ddqn", "environment": "CartPole-v1", "seed": 0, **info}
    episodes = [
        Episode(index, int(step), float(value))
        for index, (step, value) in enumerate(zip(steps, returns, strict=True))
    ]
    values = [
        Metric(name, step, value)
        for name, series in (metrics or {}).items()
        for step, value in series.items()
    ]
    with db.write() as session:
        columns = run_columns(RunInfo(**{"label": info["algorithm"], **info}))
        run = Run(experiment_id=open_experiment(session, experiment, None).id, **columns)
        session.add(run)
        session.flush()
        add_points(session, run, Episodes.by_phase(episodes), Points.by_name(values))
        return run.id

"""Results for tests: made-up runs, and other tools' real files."""

import os
from pathlib import Path

import pytest

from foray.experiments.service import open_experiment
from foray.records import Episode, Episodes, Metric, Points, RunInfo
from foray.runs.points import add_points
from foray.runs.service import run_columns
from foray.runs.tables import Run

ROOT = Path(__file__).parents[2]


def real_results(*parts):
    """A path among the real results. CONTRIBUTING.md says where each of them is published."""
    folder = os.environ.get("TEST_RESULTS_DIR")
    if not folder:
        pytest.skip("TEST_RESULTS_DIR does not name a folder of other tools' real results")
    path = Path(folder, *parts)
    assert path.exists(), f"TEST_RESULTS_DIR is set, but {path} is missing"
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

import numpy as np
import pandas as pd
import pytest

from foray.records import Episode, Episodes
from foray.runs.points import add_points
from foray.runs.service import get_run
from tests.support.data import store_run
from tests.support.reports import codes, report, rows
from tests.support.stores import only_sqlite

pytestmark = only_sqlite


def curve(api, **params):
    (only,) = report(api, "/curves", **params)["items"]
    return only


def test_a_short_curve_has_every_point_and_holds_back_to_zero(api, db):
    store_run(db, [10, 20, 40], [0, 4, 8])
    alone = curve(api, window=2)
    assert (alone["x"], alone["mean"]) == ([0, 10, 20, 40], [0, 0, 2, 6])
    assert set(alone["low"]) == {None}
    between = curve(api, window=2, from_=25, to=30)
    assert (between["x"], between["mean"]) == ([25, 30], [3, 4])
    assert curve(api, from_=41)["x"] == []


def test_seeds_are_interpolated_and_none_extends_past_its_end(api, db):
    store_run(db, [10, 20, 40], [0, 4, 8])
    store_run(db, [10, 30], [1, 2], seed=1)
    both = curve(api, window=2, band="minmax", runs=True)
    assert (both["x"], both["seeds"]) == ([0, 10, 20, 30, 40], [2, 2, 2, 2, 1])
    assert both["mean"] == [0.5, 0.5, 1.625, 2.75, 6]
    assert both["high"] == [1, 1, 2, 4, None]
    assert [run["y"] for run in both["runs"]] == [[0, 2, 6], [1, 1.5]]


@pytest.mark.parametrize(
    "params", [{}, {"window": 7}, {"from_": 200_001, "to": 230_000}, {"x": "frames"}]
)
def test_long_curves_are_exact_on_their_grid(api, db, params):
    rng, lines = np.random.default_rng(0), []
    for seed, count in enumerate((4000, 3000, 900)):
        steps, returns = rng.integers(10, 200, count).cumsum(), rng.normal(size=count)
        store_run(db, steps, returns, seed=seed, frames_per_step=4)
        smooth = pd.Series(returns).rolling(params.get("window", 100), min_periods=1).mean()
        lines.append((steps * (4 if "x" in params else 1), smooth))
    found = curve(api, **params)
    x = np.array(found["x"])
    expected = np.array([np.interp(x, *line, right=np.nan) for line in lines])
    assert 200 <= len(x) <= 400
    assert params.get("from_", 0) <= x[0] < x[-1] <= params.get("to", lines[0][0][-1])
    assert found["mean"] == pytest.approx(np.nanmean(expected, axis=0))
    assert found["seeds"] == np.isfinite(expected).sum(axis=0).tolist()


def test_a_spike_survives_in_a_runs_own_curve(api, db):
    run = store_run(db, metrics={"q": dict.fromkeys(range(5000), 1.0) | {1235: 99.0}})
    store_run(db, metrics={"q": dict.fromkeys(range(5000), 1.0)}, seed=1)
    own = curve(api, metric="q", runs=True, points=50)["runs"][0]
    assert (len(own["x"]) <= 50, max(own["y"])) == (True, 99)
    assert max(curve(api, metric="q", id=run, points=50)["mean"]) == 99


def test_returns_evaluations_and_metrics_can_run_against_episodes_or_time(api, db):
    run = store_run(db, metrics={"regret": {10: 1.0, 30: 3.0}})
    episodes = [
        *(Episode(n, 10 * (n + 1), n, elapsed=0.5 * (n + 1)) for n in range(3)),
        Episode(0, 20, 7, elapsed=1.25, phase="eval"),
    ]
    with db.write() as session:
        add_points(session, get_run(session, run), Episodes.by_phase(episodes), {})
    assert curve(api, x="episodes")["x"] == [0, 1, 2, 3]
    assert curve(api, x="time")["x"] == [0, 0.5, 1, 1.5]
    assert curve(api, x="episodes", metric="regret")["x"] == [1, 3]
    assert curve(api, x="time", metric="regret")["x"] == [0.5, 1.5]
    assert curve(api, x="episodes", phase="eval")["x"] == [0, 2]
    assert curve(api, x="time", phase="eval")["x"] == [0, 1.25]


def test_a_run_that_lacks_the_axis_is_left_out_with_a_note(api, db):
    store_run(db, [10, 20], [1, 2], already_means=True)
    for axis in ("time", "episodes"):
        found = curve(api, x=axis)
        assert (found["x"], codes(found["notes"])) == ([], {"no_axis"})


def test_kept_curves_and_sample_complexities_follow_a_growing_run(api, db):
    run = store_run(db, [10], [0], environment="Pong", status="running")
    assert curve(api, window=1)["mean"][-1] == 0
    assert rows(api, window=1)["ddqn"]["sc"]["reached"] == 0
    with db.write() as session:
        add_points(session, get_run(session, run), Episodes.by_phase([Episode(1, 20, 21)]), {})
    assert curve(api, window=1)["mean"][-1] == 21
    assert rows(api, window=1)["ddqn"]["sc"]["steps"] == 20

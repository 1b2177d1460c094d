"""The packed form must always say what the plain rows say."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import event, func, select, text

from foray.analysis.curves import Polyline
from foray.errors import InvalidInput
from foray.http.schemas import MAX_STEP
from foray.records import Episodes, Points
from foray.series import read, tables, write
from foray.series.lookup import find_series
from foray.series.measure import Probe, Target, View, first_steps_reaching, measure, outlines
from foray.series.packing import BLOCK, metric_key
from tests.support.stores import only_sqlite


def made_up(count, seed=0):
    """Noisy, rising returns. About one episode in five ends on the step of the one before."""
    rng = np.random.default_rng(seed)
    steps = 7 + rng.choice([0, 1, 16, 40, 200], count).cumsum()
    returns = np.linspace(-20, 20, count) + rng.normal(0, 5, count)
    lengths = np.where(rng.random(count) < 0.1, np.nan, 12.0)
    return Episodes(np.arange(count), steps, returns, lengths, steps / 100)


def append(db, episodes, run_id=1):
    with db.write() as session:
        write.append_episodes(session, run_id, "train", episodes)


def rolling(episodes, window, least=1):
    """At each step's last episode. Each episode counts with the mean of its step."""
    means = pd.Series(episodes.returns).groupby(episodes.step).transform("mean")
    smooth = means.rolling(window, min_periods=least).mean()
    return smooth[~pd.Series(episodes.step).duplicated(keep="last")].to_numpy()


def assert_holds(db, episodes):
    x = np.unique(episodes.step).astype(float)
    with db.read() as session:
        stored = read.read_episodes(session, 1, "train")
        for column in ("index", "step", "returns", "length", "elapsed"):
            np.testing.assert_array_equal(getattr(stored, column), getattr(episodes, column))
        summary = read.summarise(session, 1, already_means=False)
        assert summary == pytest.approx((len(episodes), x[-1], rolling(episodes, 100)[-1]))
        series = find_series(session, [1], "train", ["sketch", "envelope"])[1]
        assert series.first_step == x[0]
        on_sketch = np.arange(0, x[-1] + 2000, series.digest.stride * 8)
        block_ends = [x[BLOCK - 1 :: BLOCK][[place]] for place in range(len(x) // BLOCK)]
        for steps in (on_sketch, x[-1:], x[-1:] * 0.61, *block_ends):
            for window, area_window in ((100, 1), (1, 1), (1500, 1), (100, 100)):
                (reading,) = measure(session, [Probe(series, steps, window, area_window)])
                curve, raw = (
                    Polyline(x, rolling(episodes, window)),
                    Polyline(x, rolling(episodes, area_window)),
                )
                np.testing.assert_allclose(reading.curve, curve.at(steps), atol=1e-9)
                np.testing.assert_allclose(reading.area, raw.area_to(steps), atol=1e-6)
        for window in (100, 7):
            full, levels = rolling(episodes, window, least=window), (-30, -10, 0, 9.3, 99)
            expected = [np.append(x[full >= level], np.inf)[0] for level in levels]
            targets = [Target(series, level, window) for level in levels]
            assert first_steps_reaching(session, targets).tolist() == expected
        (outline,) = outlines(session, [View(series, 100)], 50)
        assert (outline.y.min(), outline.y.max()) == pytest.approx(
            (rolling(episodes, 100).min(), rolling(episodes, 100).max())
        )


@pytest.mark.parametrize("count", [1, BLOCK, 5 * BLOCK + 300])
def test_figures_from_blocks_equal_those_from_all_rows(db, count):
    episodes = made_up(count)
    for batch in np.array_split(np.arange(count), 13):
        append(db, episodes[batch])
    assert_holds(db, episodes)


def test_late_overlapping_and_repeated_batches_give_the_same_series(db):
    episodes, rng = made_up(3500), np.random.default_rng(0)
    for start in (3000, 500, 1000, 500, 2400, 0, 1900, 1400, 3000):
        append(db, episodes[rng.permutation(np.arange(start, min(start + 600, 3500)))])
    assert_holds(db, episodes)


@only_sqlite
def test_steps_that_many_episodes_share_may_straddle_batches_and_blocks(db):
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 2, 300], 2 * BLOCK + 5, p=[0.5, 0.49, 0.01])
    steps = np.repeat(np.arange(1, len(sizes) + 1) * 10, sizes)
    episodes = replace(made_up(len(steps)), step=steps)
    within_a_blocks_last_step = np.flatnonzero(np.isin(steps, [10 * BLOCK, 20 * BLOCK]))
    cuts = np.union1d(within_a_blocks_last_step, rng.integers(len(steps), size=30))
    for batch in np.split(np.arange(len(steps)), cuts):
        append(db, episodes[batch])
    assert_holds(db, episodes)
    with db.write() as session:
        write.repack(session, 1, "train")
    assert_holds(db, episodes)


@only_sqlite
def test_indexes_may_have_gaps(db):
    episodes = made_up(4000)[::3]
    append(db, episodes)
    assert_holds(db, episodes)


@pytest.mark.parametrize("kept", [2, 2 * BLOCK, 3 * BLOCK + 50])
def test_a_truncated_series_goes_on_as_if_never_longer(db, kept):
    episodes = made_up(3 * BLOCK + 500, seed=3)
    append(db, episodes)
    step = episodes.step[kept - 1]
    with db.write() as session:
        write.truncate(session, 1, int(step))
    assert_holds(db, episodes[episodes.step <= step])
    append(db, episodes[episodes.step > step])
    assert_holds(db, episodes)


@only_sqlite
@pytest.mark.parametrize(
    ("index", "step", "value", "cause"),
    [
        (30, 400, np.nan, "finite"),
        (30, 400, -np.inf, "finite"),
        (30, 400, 1e300, "within"),
        (30, -1, 0, "between 0"),
        (30, 150, 0, "episode 20 ends at step 200 and episode 30 at step 150"),
        (15, 250, 0, "episode 15 ends at step 250 and episode 20 at step 200"),
    ],
)
def test_bad_episodes_are_refused_with_the_cause(db, index, step, value, cause):
    def episodes(index, step, value):
        unknown = np.full(len(index), np.nan)
        return Episodes(np.array(index), np.array(step), np.array(value, float), unknown, unknown)

    append(db, episodes([10, 20], [100, 200], [1, 2]))
    with pytest.raises(InvalidInput, match=cause):
        append(db, episodes([index], [step], [value]))
    with db.read() as session:
        assert read.read_episodes(session, 1, "train").index.tolist() == [10, 20]


def test_metrics_keep_nan_and_infinities_and_the_latest_value_wins(db):
    name = 'a "b", {c}\\ %s'
    steps, values = np.arange(3000) * 2, np.random.default_rng(0).normal(size=3000)
    odd = Points(np.array([5998, 10, 11, 10]), np.array([np.inf, 1, np.nan, -np.inf]))
    with db.write() as session:
        write.append_metrics(session, 1, {name: Points(steps, values), "NULL": odd})
        write.append_metrics(session, 1, {name: odd})
    values[[5, -1]] = -np.inf, np.inf
    expected = np.insert(steps, 6, 11), np.insert(values, 6, np.nan)
    with db.read() as session:
        assert read.metric_names(session, [1, 2]) == ["NULL", name]
        rows = read.read_metric(session, 1, name)
        (packed,) = outlines(session, [View(find_series(session, [1], metric_key(name))[1], 1)])
    np.testing.assert_array_equal((rows.step, rows.value), expected)
    np.testing.assert_array_equal((packed.x, packed.y), expected)


@only_sqlite
def test_a_metric_at_a_negative_step_is_refused(db):
    with db.write() as session, pytest.raises(InvalidInput, match="'loss' has a step outside"):
        write.append_metrics(session, 1, {"loss": Points(np.array([3, -1]), np.zeros(2))})


def test_purging_goes_in_batches_and_spares_other_runs(db, monkeypatch):
    monkeypatch.setattr(write, "_PURGED_ROWS", 500)
    for run_id in (1, 2):
        append(db, made_up(1200), run_id)
        with db.write() as session:
            metrics = {f"m{n}": Points(np.arange(30), np.zeros(30)) for n in range(25)}
            write.append_metrics(session, run_id, metrics)
    with db.write() as session:
        batches = next(n for n in range(1, 20) if write.purge_some(session, 2))
        counts = [
            session.scalar(select(func.count()).select_from(table))
            for table in (tables.episodes, tables.metrics, tables.series, tables.blocks)
        ]
    assert batches > 3
    assert counts == [1200, 750, 26, 26]
    assert_holds(db, made_up(1200))


@only_sqlite
def test_a_figure_at_any_horizon_reads_one_block(db):
    episodes = made_up(20 * BLOCK)
    append(db, episodes)
    with db.read() as session:
        series = find_series(session, [1], "train")[1]
        asked = []
        event.listen(db.engine, "before_cursor_execute", lambda *call: asked.append(call[3]))
        measure(session, [Probe(series, episodes.step[[12_345]] + 0.5, 100, 1)])
        first_steps_reaching(session, [Target(series, 9.3, 100)])
    assert [len(block_ids) for block_ids in asked] == [1, 1]


def test_the_largest_step_is_stored_as_an_exact_integer(db):
    steps = np.array([MAX_STEP - 1, MAX_STEP])
    append(db, Episodes(steps, steps, np.ones(2), np.full(2, np.nan), np.ones(2)))
    with db.read() as session:
        stored = session.execute(
            text('SELECT "index", step, length FROM episodes ORDER BY 1')
        ).all()
    assert repr(stored) == repr([(step, step, None) for step in steps.tolist()])

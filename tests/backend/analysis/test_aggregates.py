import numpy as np
import pytest
import scipy.stats
from rliable import metrics

from foray.analysis import aggregates
from foray.analysis.bootstrap import Sample, percentile_interval
from foray.analysis.intervals import mean_and_band

ORACLES = {
    aggregates.interquartile_mean: metrics.aggregate_iqm,
    aggregates.mean: metrics.aggregate_mean,
    aggregates.median: metrics.aggregate_median,
    aggregates.optimality_gap: metrics.aggregate_optimality_gap,
}


def samples(matrix, name="a"):
    return [Sample.of(column, f"{name}{task}") for task, column in enumerate(matrix.T)]


def resample(tasks, row):
    return np.column_stack([task.values.repeat(task.counts[row].astype(int)) for task in tasks])


def test_three_seeds_give_students_interval():
    assert mean_and_band(np.array([1.0, 2, 3])) == pytest.approx((2, -0.484, 4.484), abs=5e-4)


def test_other_bands_and_a_lone_seed():
    values = np.array([[1.0, 5], [2, np.nan], [6, np.nan]])
    deviation = np.std([1, 2, 6], ddof=1)
    for band, low, high in (("std", 3 - deviation, 3 + deviation), ("minmax", 1, 6)):
        expected = np.array([[3, 5], [low, np.nan], [high, np.nan]])
        assert np.array(mean_and_band(values, band)) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (5, 15), (2, 7), (10, 4)])
@pytest.mark.parametrize("statistic", ORACLES)
def test_estimates_and_resamples_match_rliable(statistic, shape):
    matrix = np.random.default_rng(0).lognormal(size=shape)
    tasks = samples(matrix)
    draws = statistic(tasks)
    assert draws[0] == pytest.approx(ORACLES[statistic](matrix))
    for row in (1, 2, 2000):
        assert draws[row] == pytest.approx(ORACLES[statistic](resample(tasks, row)))


def test_probability_of_improvement_matches_rliable_with_ties():
    rng = np.random.default_rng(1)
    x, y = rng.integers(4, size=(5, 6)).astype(float), rng.integers(4, size=(3, 6)).astype(float)
    ours, theirs = samples(x), samples(y, "b")
    draws = aggregates.probability_of_improvement(ours, theirs)
    assert draws[0] == pytest.approx(metrics.probability_of_improvement(x, y))
    expected = metrics.probability_of_improvement(resample(ours, 1), resample(theirs, 1))
    assert draws[1] == pytest.approx(expected)


def test_interval_matches_scipys_stratified_percentile_bootstrap():
    matrix = np.random.default_rng(2).lognormal(size=(8, 5))
    tasks = [Sample.of(column, str(task), 50_000) for task, column in enumerate(matrix.T)]
    _, low, high = percentile_interval(aggregates.interquartile_mean(tasks), tasks)
    expected = scipy.stats.bootstrap(
        tuple(matrix.T),
        lambda *columns, axis: scipy.stats.trim_mean(np.concatenate(columns, axis), 0.25, axis),
        method="percentile",
        n_resamples=50_000,
        random_state=0,
    ).confidence_interval
    assert (low, high) == pytest.approx(tuple(expected), abs=0.02 * (high - low))


def test_a_task_with_more_seeds_weighs_no_more():
    tasks = [Sample.of(np.zeros(2), "few"), Sample.of(np.ones(10), "many")]
    for statistic in ORACLES:
        assert statistic(tasks)[0] == pytest.approx(0.5)
    profile = aggregates.performance_profile(tasks, np.array([-1.0, 0, 1]))
    assert profile[0] == pytest.approx([1, 0.5, 0])

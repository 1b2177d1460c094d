import numpy as np
import pytest
import scipy.stats

from foray.analysis import aggregates
from foray.analysis.bootstrap import Sample, share_interval, student_interval
from foray.analysis.intervals import improvement_interval, ratio_interval
from foray.analysis.power import seeds_needed


def test_a_ratio_has_welchs_interval_on_its_logarithm():
    top, bottom = np.array([9.0, 12, 14, 21]), np.array([5.0, 6, 9])
    # The same test on the two groups, each scaled to a mean of 1, has the half-width that we want.
    welch = scipy.stats.ttest_ind(top / top.mean(), bottom / bottom.mean(), equal_var=False)
    expected = 2.1 * np.exp([0, *welch.confidence_interval()])
    assert ratio_interval(top, bottom) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("top", [[3.0], [0.0, 0.0]])
def test_a_lone_seed_or_a_mean_of_zero_leaves_a_ratio_no_interval(top):
    assert np.isnan(ratio_interval(np.array(top), np.array([1.0, 2]))[1:]).all()


def test_the_bootstraps_interval_of_one_tasks_mean_is_students():
    values = np.array([1.0, 2, 3])
    tasks = [Sample.of(values, "a", 100_000)]
    found = student_interval(aggregates.mean(tasks), tasks)
    assert found == pytest.approx((2, -0.484, 4.484), abs=0.02)


def test_a_task_with_no_spread_adds_no_degrees_of_freedom():
    tasks = [Sample.of(np.array([1.0, 2, 3]), "a", 100_000), Sample.of(np.zeros(9), "b", 100_000)]
    assert student_interval(aggregates.mean(tasks), tasks).high == pytest.approx(2.242, abs=0.01)


def test_a_clean_sweep_of_three_seeds_leaves_doubt():
    value, low, high = improvement_interval(1.0, [3], [3])
    assert (value, high) == (1, 1)
    overlap = (1 - low) / (2 - low) + low / (1 + low)
    deviation = np.sqrt(low * (1 - low) * (1 + 2 * overlap) / 9)
    assert (1 - low) / deviation == pytest.approx(1.96, abs=0.001)
    tasks = [Sample.of(np.array([2.0, 3, 4]), "a")]
    assert share_interval(aggregates.performance_profile(tasks, np.ones(1)), tasks).low < 0.5


@pytest.mark.parametrize(
    ("gap", "seeds"), [(0.2, 394), (0.5, 64), (0.8, 26), (500, 3), (0.01, None)]
)
def test_the_seeds_needed_are_those_of_a_two_sample_power_table(gap, seeds):
    values = np.array([-1.0, 0, 1])
    assert seeds_needed(values + gap, values) == seeds

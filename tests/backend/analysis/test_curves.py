import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foray.analysis.curves import Polyline, exponential_mean, trailing_mean
from foray.analysis.thinning import stride_for, thin

numbers = st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=60).map(np.array)


@given(numbers, st.integers(1, 70))
def test_trailing_mean_matches_pandas(values, window):
    expected = pd.Series(values).rolling(window, min_periods=1).mean()
    assert trailing_mean(values, window) == pytest.approx(expected.to_numpy(), abs=1e-9)


@pytest.mark.parametrize("spike", [1e300, np.inf, np.nan])
def test_a_wild_value_spoils_only_the_windows_that_hold_it(spike):
    means = trailing_mean(np.array([1, spike, 1, 2, 3, 4]), 2)
    assert means[[0, 3, 4, 5]].tolist() == [1, 1.5, 2.5, 3.5]


def test_exponential_mean_is_debiased():
    smoothed = exponential_mean(np.array([100.0, 0, 0]), 0.9)
    assert smoothed == pytest.approx([100, 47.37, 29.89], abs=0.005)


@given(numbers, st.floats(0, 0.999))
def test_exponential_mean_matches_pandas(values, weight):
    expected = pd.Series(values).ewm(alpha=1 - weight).mean().to_numpy()
    assert exponential_mean(values, weight) == pytest.approx(expected, abs=1e-6)


def test_exponential_mean_keeps_nan_in_place_and_out_of_later_values():
    smoothed = exponential_mean(np.array([100, np.nan, 0]), 0.9)
    assert smoothed == pytest.approx([100, np.nan, 47.37], abs=0.005, nan_ok=True)


def test_a_curve_holds_back_to_zero_and_ends_at_its_last_point():
    line = Polyline(np.array([10.0, 20, 40]), np.array([2.0, 4, 8]))
    where = np.array([0.0, 5, 15, 30, 40, 41])
    assert line.at(where) == pytest.approx([2, 2, 3, 6, 8, np.nan], nan_ok=True)
    assert line.area_to(where) == pytest.approx([0, 10, 32.5, 100, 170, np.nan], nan_ok=True)


def test_of_two_points_on_one_step_the_first_ends_a_line_and_the_last_starts_one():
    line = Polyline(np.array([0.0, 10, 10, 20]), np.array([0.0, 2, 6, 6]))
    assert line.at(np.array([5.0, 10])).tolist() == [1, 6]
    assert line.area_to(np.array([20.0])).tolist() == [70]


@given(st.integers(0, 1000), st.integers(3, 200), st.booleans())
def test_thinning_keeps_the_extremes_within_the_limit(seed, most, with_nan):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 5, 500).cumsum().astype(float), rng.normal(size=500)
    if with_nan:
        y[rng.integers(500)] = np.nan
    kept = thin(x, y, most)
    assert len(kept) <= most
    assert (np.diff(kept) > 0).all()
    assert {np.nanargmax(y), np.nanargmin(y), *np.flatnonzero(np.isnan(y))} <= set(kept)
    assert most < 5 or {0, 499} <= set(kept)


@given(st.floats(1e-3, 1e15), st.integers(1, 5000))
def test_stride_is_the_smallest_power_of_two_that_fits(span, most):
    stride = stride_for(span, most)
    assert np.log2(stride).is_integer()
    assert most / 2 <= span / stride * (1 + 1e-12) < most * (1 + 1e-11)

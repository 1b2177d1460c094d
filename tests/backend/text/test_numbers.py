import math

import pytest

from foray.text.numbers import compact, read_number


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1_234_567, "1.23M"),
        (999_950, "1M"),
        (250_000, "250k"),
        (-20.96, "−21"),
        (0.01234, "0.0123"),
        (0, "0"),
        (3e20, "3e+20"),
        (math.nan, "NaN"),
        (-math.inf, "−∞"),
        (None, "–"),
    ],
)
def test_a_number_keeps_three_digits(value, text):
    assert compact(value) == text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("12,500,000", 12_500_000),
        ("2.5M", 2_500_000),
        ("5e4", 50_000),
        ("−0.5", -0.5),
        ("1_000", 1000),
        ("0,001", None),
        ("1,5", None),
        ("nan", None),
        ("1e999", None),
        ("", None),
    ],
)
def test_a_number_is_read_as_people_write_it_or_not_at_all(text, value):
    assert read_number(text) == value

import math

import pytest

from foray.errors import headline
from foray_frontend import formats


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
    assert formats.compact(value) == text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.24, "0.2 s"), (59.7, "1 min 0 s"), (7_500, "2 h 5 min"), (522_000, "6 d 1 h")],
)
def test_a_duration_keeps_two_units(seconds, text):
    assert formats.duration(seconds) == text


def test_a_size_rounds_into_the_next_unit():
    assert [formats.size(n) for n in (0, 999_999, 7_712_000_000)] == ["0 B", "1 MB", "7.71 GB"]


def test_the_cause_of_an_error_is_found_at_either_end():
    traceback = 'Traceback (most recent call last):\n  File "x.py"\nKeyError: 3\n'
    assert headline(traceback) == "KeyError: 3"
    assert headline(f"The loss is NaN.\n\n{traceback}") == "The loss is NaN."

import pytest

from foray.errors import headline
from foray_frontend import formats


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.24, "0.2 s"), (59.7, "1 min 0 s"), (7_500, "2 h 5 min"), (522_000, "6 d 1 h")],
)
def test_a_duration_keeps_two_units(seconds, text):
    assert formats.duration(seconds) == text


def test_the_cause_of_an_error_is_found_at_either_end():
    traceback = 'Traceback (most recent call last):\n  File "x.py"\nKeyError: 3\n'
    assert headline(traceback) == "KeyError: 3"
    assert headline(f"The loss is NaN.\n\n{traceback}") == "The loss is NaN."

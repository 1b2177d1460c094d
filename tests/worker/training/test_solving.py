import pytest

from foray_worker.training.solving import episodes_to_solve

MISS, FIND = -0.005, 0.99


@pytest.mark.parametrize(
    ("returns", "episodes"),
    [
        ([], None),
        ([FIND, MISS], 1),
        ([MISS] * 8 + [FIND], 9),
        ([MISS] * 9 + [FIND], None),
        ([MISS] * 9 + [FIND] * 5, 11),
    ],
)
def test_deep_sea_is_solved_when_strictly_under_nine_in_ten_missed(returns, episodes):
    assert episodes_to_solve(returns) == episodes

import pytest

from foray.catalog.references import ATARI_57, BDQN_PAPER, BDQN_PAPER_DROPOUT, BDQN_PAPER_NOTES


def test_table_4_has_dropouts_published_scores():
    scores = {game: line.dropout_ddqn for game, line in BDQN_PAPER_DROPOUT.items()}
    assert scores == {"CrazyClimber": 19_000, "Atlantis": 7_700, "Enduro": 270, "Pong": -18}


@pytest.mark.parametrize("game", BDQN_PAPER_DROPOUT)
def test_table_4_agrees_with_the_other_tables_where_it_repeats_them(game):
    line = BDQN_PAPER_DROPOUT[game]
    for column in ("bdqn", "ddqn", "ddqn_plus", "steps"):
        assert getattr(line, column) == getattr(BDQN_PAPER[game], column)
    assert line.random == pytest.approx(ATARI_57[game].random, rel=0.025)


def test_atlantis_score_comes_with_the_cap_that_explains_it():
    (note,) = [note for note in BDQN_PAPER_NOTES if "3.24M on Atlantis" in note]
    assert "400,000 frames" in note

"""Colours, and the parts that figures share."""

import numpy as np

from foray_frontend.figures.charts import band, names_axis
from foray_frontend.figures.palette import Style, agent_colours, styles_of
from tests.support.data import store_run


def test_an_agent_keeps_its_colour_and_differs_from_those_beside_it(db):
    for label in "abcdef":
        store_run(db, label=label, experiment="first")
    with db.read() as session:
        before = agent_colours(session)
    for label in "xya":
        store_run(db, label=label, experiment="second")
    with db.read() as session:
        after = agent_colours(session)
    assert before.items() <= after.items()
    assert len(set(before.values())) == 6
    assert len({after[label] for label in "xya"}) == 3


def test_many_labels_all_look_different():
    styles = styles_of([f"agent {n}" for n in range(48)], {"agent 7": "#d55e00"})
    assert len({(style.colour, style.dashes) for style in styles.values()}) == 48
    assert styles["agent 7"] == Style("#d55e00")


def test_a_band_is_not_filled_across_a_gap():
    low, high = [0, 1, None, 3, 4], [5, 6, None, 8, 9]
    (trace,) = band("a", Style("#000000"), range(5), low, high)
    np.testing.assert_array_equal(trace["y"], [0, 1, 6, 5, np.nan, 3, 4, 9, 8, np.nan])


def test_names_on_an_axis_stay_text_and_long_ones_keep_both_ends():
    short, long = names_axis(["<i>a&b", "start" + "-" * 99 + "end"])["ticktext"]
    assert short == "&lt;i&gt;a&amp;b"
    assert (long[:5], long[-3:], len(long)) == ("start", "end", 40)

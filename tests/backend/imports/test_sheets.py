"""Tables as people save them, and as killed jobs leave them."""

import pytest

from foray.errors import InvalidInput
from tests.support.uploads import asked, codes, curve, read, read_one

PATH = "dqn/Pong/log.csv"
CLEAN = "step,return\n1000,-20.5\n12000,1234.5\n250000,3.0\n"
CURVE = [(1000, -20.5), (12000, 1234.5), (250000, 3.0)]

SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'step,return\n1000,"-20,5"\n12000,"1234,5"\n250000,"3,0"\n',
    "grouped": "step;return\n1.000;-20,5\n12.000;1.234,5\n250.000;3\n",
    "grouped by commas": 'step,return\n"1,000",-20.5\n"12,000","1,234.5"\n"250,000",3\n',
    "indian groups": 'step,return\n"1,000",-20.5\n"12,000",1234.5\n"2,50,000",3\n',
    "full-width digits": CLEAN.replace("12", "１２"),
    "a note in a name": CLEAN.replace("return", "return (a; b; c)").replace("\n", ",\n"),
    "a long preamble": "Logging to the folder of runs\n" * 50 + CLEAN,
    "upper case": CLEAN.upper(),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "title": "Returns of DQN, March 2024\nSeed,3\n\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and a minus sign": CLEAN.replace(",", " , ").replace("-", "−"),
    "an index column": ",step,return\n0,1000,-20.5\n1,12000,1234.5\n2,250000,3.0\n",
    "newest first": "step,return\n250000,3.0\n12000,1234.5\n1000,-20.5\n",
    "scientific": "step,return\n1e3,-2.05e1\n1.2E+04,1234.5\n2.5e5,3\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_saved_another_way_gives_the_same_curve(way):
    record = read_one({PATH: SAVED_AS[way]})
    assert curve(record) == CURVE
    assert not codes(record)


@pytest.mark.parametrize(
    ("text", "decimal", "point"),
    [
        ("step;return\n10;1,234\n", "comma", (10, 1.234)),
        ("step;return\n10;1,234\n", "point", (10, 1234)),
        ("step;return\n10;1.234\n", "comma", (10, 1234)),
        ("step;return\n10.000;0.5\n", "point", (10, 0.5)),
    ],
)
def test_a_number_with_two_readings_is_asked_about(text, decimal, point):
    assert asked({PATH: text}) == {"decimal"}
    assert curve(read_one({PATH: text}, decimal=decimal)) == [point]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "300000,12 points\n", "line 5: '12 points' under 'return' is not a number"),
        (CLEAN + "#DIV/0!,1\n", "line 5: '#DIV/0!'"),
        ("step,return\n1000,-20,5\n", "line 2 has 3 cells"),
        ("step,return,return\n1,2,3\n", "two columns named 'return'"),
        ("step,return\n-5,1\n", "the step -5 is not from 0"),
        (CLEAN.encode("utf-16"), "Save the file as UTF-8"),
    ],
)
def test_a_broken_table_is_refused_with_the_place_and_cause(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read({PATH: content})


@pytest.mark.parametrize("stump", ["3000", "300000,", "300000,-", "300000,1", "300000,1."])
def test_a_row_that_was_cut_off_is_left_out_with_a_warning(stump):
    record = read_one({PATH: CLEAN + stump})
    assert (curve(record), codes(record)) == (CURVE, {"cut_off"})


def test_a_last_row_that_looks_whole_is_kept_with_a_warning():
    record = read_one({PATH: CLEAN.strip()})
    assert (curve(record), codes(record)) == (CURVE, {"no_line_end"})


def test_a_restart_replaces_the_rows_that_it_went_back_over():
    log = "step,return\n100,1\n200,2\n300,3\n400,4\n50step,return\n300,5\n350,nan\n450,6\n"
    record = read_one({PATH: log})
    assert curve(record) == [(100, 1), (200, 2), (300, 5), (450, 6)]
    assert codes(record) == {"cut_off", "repeated_header", "missing_values", "steps_go_back"}


@pytest.mark.parametrize(
    ("restarts", "expected"),
    [
        ("replace", [(90, 3), (210, 4)]),
        ("append", [(100, 1), (200, 2), (290, 3), (410, 4)]),
        ("sort", [(90, 3), (100, 1), (200, 2), (210, 4)]),
    ],
)
def test_steps_that_begin_anew_are_asked_about(restarts, expected):
    files = {PATH: "step,return\n100,1\n200,2\n90,3\n210,4\n"}
    assert asked(files) == {"restarts"}
    assert curve(read_one(files, restarts=restarts)) == expected


@pytest.mark.parametrize("row", ["Total,1217", "TOTAL:,1217", "Total,1217\nAverage,405.67"])
def test_a_closing_total_is_left_out_and_named(row):
    record = read_one({PATH: f"{CLEAN}{row}\n"})
    assert (curve(record), codes(record)) == (CURVE, {"summary_row"})
    assert f"line 5, a {row.split(',')[0]!r} row" in str(record.info.warnings)


def test_an_agent_named_mean_is_no_closing_row():
    assert len(curve(read_one({PATH: "agent,step,return\nmean,10,1\nmean,30,2\n"}))) == 2


def test_a_row_with_no_return_is_left_out_and_the_others_keep_their_lengths():
    record = read_one({PATH: "step,return,length\n10,1,10\n30,,20\n35,2,5\n"}, points="episodes")
    assert (record.episodes["train"].length.tolist(), codes(record)) == (
        [10, 5],
        {"missing_values"},
    )

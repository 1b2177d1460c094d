"""Episodes against means, and steps that go back: decided by evidence, or asked."""

import numpy as np
import pytest

from tests.support.stores import only_sqlite
from tests.support.uploads import asked, codes, curve, post_files, read, read_one, upload


def table(steps, **columns):
    columns = {"step": steps, "return": range(len(steps)), **columns}
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def kind(environment, text):
    files = {f"dqn/{environment}.csv": text}
    if questions := asked(files):
        return questions
    return "means" if read_one(files).info.already_means else "episodes"


UNEVEN = np.cumsum([31, 17, 58, 44, 90, 23, 71, 39])
GRID = 20_000 * np.arange(1, 9)
ASKED = {"points"}


@pytest.mark.parametrize(
    ("environment", "text", "expected"),
    [
        pytest.param("Hopper-v4", table(UNEVEN), "episodes", id="uneven steps"),
        pytest.param("Hopper-v4", table(GRID), ASKED, id="grid"),
        pytest.param("Hopper-v4", table(GRID + UNEVEN), ASKED, id="near a grid"),
        pytest.param("Hopper-v4", table([1_000, 5_000, 20_000]), ASKED, id="round steps"),
        pytest.param("Pong", table(GRID), ASKED, id="grid within the longest episode"),
        pytest.param("Pong", table(GRID // 25), "episodes", id="too fine for evaluations"),
        pytest.param("CartPole-v1", table(GRID // 80), ASKED, id="fine, but not for the task"),
        pytest.param("Pong", table(GRID * 2 + UNEVEN * 20), ASKED, id="just past it"),
        pytest.param("CartPole-v1", table(GRID), "means", id="far past it"),
        pytest.param("CartPole-v1", table(GRID // 40), "episodes", id="all of the longest"),
        pytest.param("Hopper-v4", table(GRID, length=[20_000] * 8), "episodes", id="lengths fit"),
        pytest.param("Hopper-v4", table(GRID, length=[1_000] * 8), "means", id="lengths short"),
        pytest.param("Hopper-v4", table(GRID, length=[10_000] * 8), ASKED, id="half the steps"),
        pytest.param("Hopper-v4", table(GRID, episode=range(8)), "episodes", id="counter by ones"),
        pytest.param("Hopper-v4", table(UNEVEN, episode=GRID // 200), "means", id="counter skips"),
        pytest.param("CartPole-v1", table(np.repeat(UNEVEN, 3)), ASKED, id="shared steps"),
    ],
)
def test_evidence_decides_what_rows_are_or_else_it_is_asked(environment, text, expected):
    assert kind(environment, text) == expected


def score(api, files, **overrides):
    [run_id] = upload(api, files, **overrides)["run_ids"]
    return api.get(f"/runs/{run_id}").json()["score"]


@only_sqlite
def test_five_rows_far_apart_score_their_last_value(api):
    rows = zip(range(2_500_000, 12_500_001, 2_500_000), (-21, -5, 12, 17, 19), strict=True)
    text = "step,return\n" + "".join(f"{step},{value}\n" for step, value in rows)
    assert score(api, {"dqn/Pong.csv": text}) == 19


@only_sqlite
def test_a_log_of_ever_rarer_episodes_scores_its_last_value(api):
    episodes = np.array([1, 2, 4, 8, 16, 32, 64, 128, 256, 512])
    text = table(episodes * 10, episode=episodes, episode_len=[10] * 10)
    assert score(api, {"dqn/Maze-v0.csv": text}) == 9


@only_sqlite
def test_periodic_evaluations_are_refused_with_the_choices_until_one_is_made(api):
    files = {"sac/Hopper-v4.csv": table(GRID)}
    preview, refusal = post_files(api, files, dry_run=True).json(), post_files(api, files)
    assert (refusal.status_code, refusal.json()["errors"]) == (422, preview["questions"])
    [question] = preview["questions"]
    assert all(word in question["message"] for word in ("20,000", "episodes", "means"))
    assert [(run["label"], run["asks"]) for run in preview["waiting"]] == [("sac", ["points"])]
    assert score(api, files, points="means") == 7


def test_rows_that_go_back_never_discard_earlier_ones_unasked():
    steps = [*np.cumsum([13, 29] * 50), 45, 60, 90]
    files = {"dqn/CartPole-v1.csv": table(steps)}
    [question] = read(files).questions
    assert question.field == "restarts"
    assert all(word in question.message for word in ("98 earlier rows", "append", "sort"))
    kept = {how: curve(read_one(files, restarts=how)) for how in ("replace", "append", "sort")}
    assert [step for step, _ in kept["replace"]] == [13, 42, 45, 60, 90]
    assert (len(kept["append"]), kept["append"][-1]) == (103, (2_190, 102))
    assert (len(kept["sort"]), kept["sort"][-1]) == (103, (2_100, 99))


def test_a_table_sorted_from_last_to_first_needs_no_question():
    record = read_one({"dqn/CartPole-v1.csv": table([90, 45, 13])})
    assert curve(record) == [(13, 2), (45, 1), (90, 0)]


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        ("31,nan\n47,-inf\n", "failed"),
        ("31,nan\n47,3\n", "succeeded"),
        ("31,\n47,\n", "succeeded"),
        ("31,nan\n47,nan\n28,3\n", "succeeded"),
    ],
    ids=["to the end", "recovers", "empty cells", "restarts before it"],
)
def test_a_log_that_ends_in_returns_that_are_not_finite_is_a_failed_run(rows, status):
    files = {"dqn/Hopper-v4.csv": f"step,return\n10,1\n25,2\n{rows}"}
    record = read_one(files, restarts="replace")
    assert (record.info.status, "diverged" in codes(record)) == (status, status == "failed")
    assert status == "succeeded" or "at step 31" in record.info.error

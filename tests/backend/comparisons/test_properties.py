from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.data import store_run
from tests.support.reports import report, rows
from tests.support.stores import only_sqlite

pytestmark = only_sqlite

run = st.lists(st.tuples(st.integers(1, 50), st.integers(10, 500)), min_size=1, max_size=6)
group = st.lists(run, min_size=2, max_size=4)
experiments = count(1)
# Each example has its own experiment, so one store can serve them all.
examples = settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])


def store(db, **groups):
    experiment = str(next(experiments))
    ids = []
    for label, runs in groups.items():
        for episodes in runs:
            lengths, returns = zip(*episodes, strict=True)
            steps = [sum(lengths[: end + 1]) for end in range(len(lengths))]
            ids.append(store_run(db, steps, returns, algorithm=label, experiment=experiment))
    return ids


@examples
@given(group)
def test_a_group_against_itself_or_its_copy_is_100_percent(api, db, runs):
    answer = report(api, id=store(db, a=runs, b=runs), baseline="a")
    itself, copy = answer["rows"]
    assert itself["auppr"] == itself["score_ratio"] == {"value": 1, "low": 1, "high": 1}
    assert copy["auppr"]["low"] <= copy["auppr"]["value"] == 1 <= copy["auppr"]["high"]
    for aggregate in answer["aggregates"]:
        assert aggregate["probability_of_improvement"]["value"] == 0.5


@examples
@given(group, group)
def test_swapping_the_two_gives_the_inverse(api, db, a, b):
    ids = store(db, a=a, b=b)
    forth, back = rows(api, id=ids, baseline="b")["a"], rows(api, id=ids, baseline="a")["b"]
    for figure in ("auppr", "score_ratio"):
        value, low, high = forth[figure].values()
        assert list(back[figure].values()) == pytest.approx([1 / value, 1 / high, 1 / low])


@examples
@given(group, group)
def test_the_order_of_runs_does_not_matter(api, db, a, b):
    one, other = (
        report(api, id=ids) for ids in (store(db, a=a, b=b), store(db, b=b[::-1], a=a[::-1]))
    )
    assert one["aggregates"] == other["aggregates"]
    for row, same in zip(one["rows"], other["rows"], strict=True):
        assert row | {"run_ids": None} == same | {"run_ids": None}

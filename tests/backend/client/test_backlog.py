import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from foray.client import backlog as module
from foray.client.backlog import Backlog
from foray.tracking import journal
from foray.tracking.journal import Entry, Journal


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(journal, "BATCH", 3)
    monkeypatch.setattr(module, "BATCH", 3)
    monkeypatch.setattr(module, "DROP_AT", 5)


def drain(backlog):
    entries = []
    while batch := backlog.batch():
        entries += batch
        backlog.confirm()
    return entries


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["add", "add", "try", "deliver", "copy", "rewind"]), max_size=40))
def test_points_come_out_once_and_in_order_with_few_in_memory(tmp_path, actions):
    backlog, added, delivered, copy = Backlog(tmp_path), [], [], tmp_path / "copy"
    copy.write_bytes(b"")
    for step, action in enumerate(actions):
        if action == "add":
            added.append(Entry("metric", step, True, -float("inf"), '=,"é'))
            backlog.add(added[-1])
        elif action == "try":
            assert backlog.batch() == backlog.batch()
        elif action == "deliver":
            delivered += backlog.batch()
            backlog.confirm()
        elif action == "copy":
            assert backlog.copy_to(copy)
            assert drain(Journal(io.BytesIO(copy.read_bytes() + b'[["train",1'))) == added
        else:
            assert backlog.rewind()
            delivered = []
        assert len(backlog._fresh) < module.BATCH
    assert delivered + drain(backlog) == added
    backlog.close()
    assert list(tmp_path.iterdir()) == [copy]


def test_points_added_while_a_long_journal_is_read_overwrite_none(tmp_path):
    backlog, entries = (
        Backlog(tmp_path),
        [Entry("train", step, False, 1.0) for step in range(9_000)],
    )
    for entry in entries[:6_000]:
        backlog.add(entry)
    backlog.batch()
    for entry in entries[6_000:]:
        backlog.add(entry)
    assert drain(backlog) == entries
    backlog.close()


def test_without_a_disk_points_wait_in_memory_up_to_a_limit(tmp_path):
    backlog = Backlog(tmp_path / "no such folder")
    for step in range(7):
        backlog.add(Entry("train", step, False, 1.0))
    assert (backlog.copy_to(tmp_path / "copy"), backlog.dropped) == (False, 2)
    assert [entry.step for entry in drain(backlog)] == [0, 1, 2, 3, 4]
    assert not backlog.rewind()
    backlog.close()

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from foray.client import backlog as module
from foray.client.backlog import Backlog
from foray.records import Episode, Metric, RunInfo

INFO = RunInfo(algorithm="../ppo", label="ppo", environment="ALE/Pong-v5")


@pytest.fixture(autouse=True)
def small_limits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"BATCH": 2, "SAVE_AT": 3, "DROP_AT": 5}.items():
        monkeypatch.setattr(module, name, value)


def drain(backlog):
    points = []
    while backlog:
        points += backlog.batch()
        backlog.confirm()
    return points


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["episode", "metric", "try", "deliver", "save"]), max_size=40))
def test_points_come_out_once_and_in_order_with_few_in_memory(tmp_path, actions):
    backlog, added, delivered = Backlog(INFO), [], []
    for step, action in enumerate(actions):
        if action in ("episode", "metric"):
            episode = action == "episode"
            added.append(
                Episode(step, step, 0.1, None, 0.5) if episode else Metric('=,"é', step, 1)
            )
            backlog.add(added[-1])
        elif action == "save" and backlog:
            backlog.save()
        elif action == "try":
            assert backlog.batch() == backlog.batch()
        elif action == "deliver":
            delivered += backlog.batch()
            backlog.confirm()
        assert len(backlog._fresh) <= module.SAVE_AT
    delivered += drain(backlog)
    for kind in (Episode, Metric):
        assert [p for p in delivered if type(p) is kind] == [p for p in added if type(p) is kind]
    assert not list(tmp_path.iterdir())


def test_without_a_disk_points_wait_in_memory_up_to_a_limit(tmp_path):
    (tmp_path / "foray-unsent").write_text("a file is in the way")
    backlog = Backlog(INFO)
    for step in range(7):
        backlog.add(Metric("loss", step, 1.0))
    assert (backlog.save(), backlog.dropped) == (None, 2)
    assert [point.step for point in drain(backlog)] == [0, 1, 2, 3, 4]


def test_removed_folder_does_not_block_later_points():
    backlog = Backlog(INFO)
    backlog.add(Metric("loss", 0, 1.0))
    shutil.rmtree(backlog.save())
    backlog.add(Metric("loss", 1, 1.0))
    assert ([point.step for point in drain(backlog)], backlog.dropped) == ([1], 1)

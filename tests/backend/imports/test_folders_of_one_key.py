"""A key is no proof that a run folder or an archive continues a stored run."""

import pytest

from foray import Client
from tests.support.line import connect
from tests.support.stores import only_sqlite

pytestmark = only_sqlite


@pytest.fixture
def client(api, monkeypatch, tmp_path):
    connect(api, monkeypatch, tmp_path)
    return Client("http://127.0.0.1")


def log(client, returns, **options):
    with client.start_run("e", "ppo", "X", **{"key": "job", "params": {"lr": 1}} | options) as run:
        for value in returns:
            run.log_episode(value, length=10)
    return run.folder and client.import_files(run.folder, experiment="e")


def stored(client):
    return sorted(client.episodes(run.id)["return"].tolist() for run in client.runs("e"))


@pytest.mark.parametrize("first_home", [None, "first"])
@pytest.mark.parametrize(("lr", "returns"), [(2, [1, 2, 3]), (1, [5, 6, 7])])
def test_a_folder_with_other_settings_or_returns_is_kept_apart(client, first_home, lr, returns):
    log(client, [1, 2], offline=first_home)
    imported = log(client, returns, offline="second", params={"lr": lr})
    assert [warning.code for warning in imported.warnings] == ["same_name"]
    client.import_files("second")
    log(client, [9], offline=first_home)
    assert stored(client) == sorted([[1, 2, 9], returns])
    client.delete(run=imported.run_ids[0])
    client.restore(run=imported.run_ids[0])


def test_a_folder_that_goes_on_from_a_logged_run_extends_it(client):
    log(client, [1, 2])
    log(client, [3], offline="later", from_step=20)
    assert stored(client) == [[1, 2, 3]]


def test_an_older_archive_does_not_graft_an_abandoned_branch(client):
    log(client, [1, 2, 3])
    client.export("e", "old.zip")
    log(client, [5], from_step=10)
    client.import_files("old.zip")
    assert stored(client) == [[1, 2, 3], [1, 5]]


def test_unsent_points_follow_an_experiment_that_was_renamed(client):
    with client.start_run("before", "ppo", "X") as run:
        client.delete(run=run.id)
        run.log_episode(1, length=10)
    client.restore(run=run.id)
    client.edit_experiment("before", name="e")
    client.import_files("foray-unsent")
    assert stored(client) == [[1]]

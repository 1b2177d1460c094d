"""A run is the same whether its script reached the server, and after a backup is restored.

The client talks to the real application in this process, through a line that a test can cut.
"""

import math
import shutil
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from foray import Client
from foray.errors import Conflict, InvalidInput
from foray.server.tables import metadata
from tests.support.line import connect
from tests.support.servers import wait_for
from tests.support.stores import only_sqlite


@pytest.fixture
def line(api, monkeypatch, tmp_path):
    return connect(api, monkeypatch, tmp_path)


@pytest.fixture
def client(line):
    return Client("http://127.0.0.1")


def start(client, line, experiment="test", **options):
    options = {"key": "job", "wait_at_exit": 30 if line.up else 0} | options
    return client.start_run(experiment, "ppo", "X", **options)


def steps_of(client, run_id):
    return client.episodes(run_id)["step"].tolist()


def log_lengths(run, *lengths):
    for length in lengths:
        run.log_episode(1.0, length=length)


def outcome(api, client, experiment):
    [run] = client.runs(experiment)
    points = {
        phase: [
            (episode["index"], episode["step"], episode["return"], episode["length"])
            for episode in api.get(f"/runs/{run.id}/episodes?phase={phase}").json()["items"]
        ]
        for phase in ("train", "eval")
    }
    facts = {"source", "status", "error", "step", "episodes", "score", "warnings", "attempt"}
    metrics = api.get(f"/runs/{run.id}/metrics", params={"format": "csv"}).text
    return run.model_dump(include=facts), points, metrics


a_return = st.sampled_from([0.0, 1.0, 2.0, 3.0, 4.0, math.nan])
a_step = st.none() | st.integers(0, 60)
a_point = st.tuples(
    st.sampled_from(["train", "train", "eval", "loss", "return", "at run.step"]), a_return, a_step
)
a_script = st.fixed_dictionaries(
    {
        "from_step": a_step,
        "points": st.lists(a_point, max_size=6),
        "status": st.sampled_from(["succeeded", "failed", "cancelled"]),
        "cut": st.sampled_from(["never", "from the start", "midway"]),
        "imported": st.booleans(),
    }
)


def script_of(points, **more):
    plain = {"from_step": None, "status": "succeeded", "cut": "from the start", "imported": True}
    return plain | {"points": points} | more


def play(client, line, experiment, script, *, outages):
    cut = script["cut"] if outages else "never"
    line.up = cut != "from the start"
    patience = 30 if cut == "never" else 0
    run = start(client, line, experiment, from_step=script["from_step"], wait_at_exit=patience)
    # A script that reads the run's step takes all its steps from there.
    reads = any(kind == "at run.step" for kind, _, _ in script["points"])
    for number, (kind, value, step) in enumerate(script["points"]):
        if cut == "midway" and number == len(script["points"]) // 2:
            wait_for(lambda: not run._sender._backlog.waiting)
            line.up = False
        step = run.step if kind == "at run.step" else None if reads else step
        if kind in ("train", "eval"):
            run.log_episode(value, step=step, length=10, phase=kind)
        else:
            run.log_metrics({kind: value}, step=step)
    line.up &= cut == "never"
    run.finish(script["status"])
    run._sender._thread.join()
    line.up = True


def import_unsent(client):
    if Path("foray-unsent").exists():
        client.import_files("foray-unsent")


LOSSES = [("train", 1.0, None), ("loss", 2.0, None)] * 3


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(a_script, min_size=1, max_size=3))
@example([script_of(LOSSES, cut="never", status="failed"), script_of(LOSSES)])
@example([script_of(LOSSES, cut="midway"), script_of(LOSSES[:2], from_step=10)])
@example([script_of(LOSSES, imported=False), script_of([("loss", 1.0, 20), ("train", 3.0, 20)])])
def test_a_keyed_run_is_the_same_whether_the_server_was_up_or_down(api, client, line, scripts):
    live, troubled = uuid.uuid4().hex, uuid.uuid4().hex
    shutil.rmtree("foray-unsent", ignore_errors=True)
    for script in scripts:
        play(client, line, live, script, outages=False)
    for script in scripts:
        play(client, line, troubled, script, outages=True)
        if script["imported"]:
            import_unsent(client)
    import_unsent(client)
    assert outcome(api, client, troubled) == outcome(api, client, live)


@only_sqlite
@pytest.mark.parametrize(("from_step", "episodes"), [(None, 250), (500, 200)])
def test_a_restart_during_an_outage_adds_to_the_run(client, line, from_step, episodes):
    for count, status in ((100, "failed"), (150, "succeeded")):
        run = start(client, line, from_step=from_step if count == 150 else None)
        for _ in range(count):
            run.log_episode(count, length=10)
            run.log_metrics({"loss": count})
        run.finish(status)
        line.up = False
    line.up = True
    [run_id] = client.import_files("foray-unsent").run_ids
    assert steps_of(client, run_id) == list(range(10, 10 * episodes + 1, 10))
    assert client.metrics(run_id)["value"].tolist() == [100] * (episodes - 150) + [150] * 150
    assert client.run(run_id).status == "succeeded"


@only_sqlite
def test_steps_counted_on_from_an_unknown_one_replace_nothing(client, line):
    with start(client, line) as first:
        log_lengths(first, 10, 10)
    line.up = False
    with start(client, line) as run:
        run.log_episode(1.0, step=run.step + 5)
    line.up = True
    import_unsent(client)
    assert steps_of(client, first.id) == [10, 20, 25]


@only_sqlite
def test_points_that_a_later_script_overtook_are_refused_and_can_be_kept_apart(client, line):
    line.up = False
    with start(client, line) as overtaken:
        log_lengths(overtaken, 7)
    overtaken._sender._thread.join()
    Path("foray-unsent").rename("other-machine")
    line.up = True
    with start(client, line) as run:
        log_lengths(run, 10)
    with pytest.raises(Conflict, match=r"ppo-X-\w+: .*later script.*another experiment"):
        client.import_files("other-machine")
    [kept] = client.import_files("other-machine", experiment="apart").run_ids
    assert (steps_of(client, run.id), steps_of(client, kept)) == ([10], [7])


@only_sqlite
def test_a_restart_does_not_bring_back_a_run_that_was_deleted(client, line):
    with start(client, line) as run:
        client.delete(run=run.id)
        log_lengths(run, 7)
    with start(client, line) as run:
        log_lengths(run, 10)
    assert steps_of(client, run.id) == [10]


@only_sqlite
def test_unsent_folders_that_are_damaged_or_of_two_experiments_are_refused(client, line):
    line.up = False
    for experiment in ("one", "two"):
        with start(client, line, experiment) as run:
            log_lengths(run, 7)
        run._sender._thread.join()
    line.up = True
    with pytest.raises(InvalidInput, match=r"for 'one' \(\S*ppo-X-\w+\) and 'two' \("):
        client.import_files("foray-unsent")
    journal = next(Path("foray-unsent").glob("*/journal.jsonl"))
    journal.write_text('[["train", -1]]\n')
    with pytest.raises(InvalidInput, match=r"journal\.jsonl: is not a journal"):
        client.import_files(journal.parent)
    assert client.experiments() == []


@only_sqlite
def test_a_run_of_an_experiment_given_by_its_id_is_imported_there(client, line):
    with start(client, line) as first:
        log_lengths(first, 10)
    experiment_id, line.up = client.run(first.id).experiment_id, False
    with start(client, line, experiment_id) as run:
        log_lengths(run, 5)
    line.up = True
    import_unsent(client)
    assert steps_of(client, first.id) == [10, 15]


@only_sqlite
def test_a_restart_does_not_bring_back_imported_points_that_were_deleted(client, line):
    line.up = False
    with start(client, line) as run:
        log_lengths(run, 7)
    line.up = True
    import_unsent(client)
    client.delete(experiment="test")
    with start(client, line) as run:
        log_lengths(run, 10)
    assert steps_of(client, run.id) == [10]


def test_a_script_stays_with_its_run_when_the_experiment_is_renamed(client, line):
    with start(client, line) as run:
        log_lengths(run, 10, 10)
    with start(client, line) as run:
        client.edit_experiment("test", name="renamed")
        run.log_episode(1.0, step=15)
    assert (steps_of(client, run.id), client.run(run.id).status) == ([10, 15], "succeeded")
    assert [experiment.name for experiment in client.experiments()] == ["renamed"]


def test_a_restart_from_far_past_the_last_point_is_marked_until_one_goes_back(client, line):
    def warnings_after(from_step):
        with start(client, line, from_step=from_step) as run:
            log_lengths(run, 10, 10)
        return [(warning.code, warning.message[:71]) for warning in client.run(run.id).warnings]

    hole = "Its script went on from step 900, but nothing had arrived after step 55"
    assert warnings_after(0) == warnings_after(35) == []
    assert warnings_after(900) == warnings_after(None) == [("episodes_missing", hole)]
    assert warnings_after(55) == []


@only_sqlite
def test_a_new_cause_of_failure_is_logged(client, line, monkeypatch, caplog):
    line.up = False
    with start(client, line):
        monkeypatch.setattr(line, "handle", lambda _: httpx.Response(401))
        wait_for(lambda: "401" in caplog.text)
    assert caplog.text.count("try again") == 2


@pytest.fixture
def backup(db, line):
    """Copies the store, and gives a function that puts the copy back, the next ids included."""

    def of_sqlite():
        copy = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(db.engine.url.database)) as store:
            store.backup(copy)

        def restore():
            with (
                line.lock,
                closing(copy),
                closing(sqlite3.connect(db.engine.url.database)) as store,
            ):
                copy.backup(store)

        return restore

    def of_postgres():
        with db.read() as session:
            rows = {
                table: session.execute(table.select()).mappings().all()
                for table in metadata.sorted_tables
            }

        def restore():
            with line.lock, db.write() as session:
                for table in reversed(rows):
                    session.execute(table.delete())
                for table in (table for table in rows if rows[table]):
                    session.execute(table.insert(), [*map(dict, rows[table])])
                next_id = "(SELECT coalesce(max(id), 0) + 1 FROM runs)"
                session.execute(text(f"SELECT setval('runs_id_seq', {next_id}, false)"))

        return restore

    return of_sqlite if db.engine.dialect.name == "sqlite" else of_postgres


def test_a_live_script_fills_the_hole_that_a_restore_leaves(client, line, backup):
    def log_until(count):
        while run.step < 10 * count:
            log_lengths(run, 10)
            run.log_metrics({"loss": run.step})
        wait_for(lambda: len(client.metrics(run.id)) == count)

    with start(client, line) as run:
        log_until(2)
        restore = backup()
        log_until(5)
        restore()
    assert (
        steps_of(client, run.id) == client.metrics(run.id)["value"].tolist() == [10, 20, 30, 40, 50]
    )
    assert (client.run(run.id).status, client.run(run.id).warnings) == ("succeeded", [])


def test_a_script_whose_id_was_given_out_again_keeps_out_of_that_run(client, line, backup):
    restore = backup()
    old = start(client, line, key="old")
    log_lengths(old, 1, 1)
    wait_for(lambda: client.run(old.id).episodes == 2)
    restore()
    with start(client, line, key="new") as new:
        log_lengths(old, 1, 1, 1)
        old.finish("failed")
        log_lengths(new, 10)
    assert new.id == old.id
    assert (client.run(new.id).status, steps_of(client, new.id)) == ("succeeded", [10])
    [again] = client.import_files("foray-unsent").run_ids
    assert steps_of(client, again) == [1, 2, 3, 4, 5]


def test_a_hole_that_no_script_can_fill_is_marked(client, line, backup):
    with start(client, line) as first:
        log_lengths(first, 10)
        wait_for(lambda: client.run(first.id).episodes)
        restore = backup()
        log_lengths(first, 10, 10)
    with start(client, line) as second:
        restore()
        log_lengths(second, 10)
    import_unsent(client)
    assert steps_of(client, first.id) == [10, 40]
    [warning] = client.run(first.id).warnings
    assert (warning.code, warning.message[:16]) == ("episodes_missing", "2 of its first 4")

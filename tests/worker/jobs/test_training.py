"""An attempt in the child's code, with the test in the worker's place."""

import pytest

from foray.catalog.resolve import resolve_run
from foray.infra.artifacts import ArtifactStore
from foray.runs import replays
from foray.runs.tables import Attempt, Run
from foray.scheduling import leases
from foray_worker.jobs import training
from foray_worker.jobs.messages import Assignment, Position, Report, StoredFile
from foray_worker.jobs.recorder import record
from foray_worker.training.checkpoints import load
from tests.support.deep import SMALL
from tests.support.queueing import add_worker, change, claim, queue_run, read_run


class Worker:
    stop_requested = False

    def __init__(self):
        self.reports = []

    def send(self, report):
        self.reports.append(Report.model_validate_json(report.model_dump_json()))

    def await_confirmation(self):
        pass

    @property
    def checkpoints(self):
        return [report.checkpoint for report in self.reports if report.checkpoint]


def attempt(folder, spec, number=1, checkpoint=None, checkpoint_seconds=600, worker=None):
    worker = worker or Worker()
    job = Assignment(
        run_id=1,
        attempt=number,
        spec=spec,
        checkpoint=checkpoint,
        device="cpu",
        threads=1,
        artifact_url=str(folder),
        checkpoint_seconds=checkpoint_seconds,
    )
    training.train(worker, job.model_dump_json())
    return worker


@pytest.mark.parametrize("allowance", [20, 0])
def test_a_finished_run_trains_on_with_its_replay_or_notes_that_it_refilled(
    resources, db, allowance
):
    def train(steps, *earlier):
        spec = resolve_run("ddqn", "CartPole-v1", params=SMALL, steps=steps)
        return attempt(resources.settings.artifact_url, spec, *earlier)

    [checkpoint] = train(60).checkpoints
    change(db, Run, queue_run(db), status="succeeded", checkpoint=checkpoint)
    resources.settings.replay_allowance_gb = allowance
    replays.keep_within_allowance(resources)
    longer = train(120, 2, read_run(db, 1).checkpoint)
    ending = longer.reports[-1].ending
    assert (ending.outcome, ending.reusable) == ("succeeded", False)
    assert all(read() for read in load(resources.store, longer.checkpoints[-1]).chunks.values())
    notes = [note.code for report in longer.reports for note in report.notes]
    assert notes == ([] if allowance else ["replay_refilled"])


def test_training_outlasts_a_store_that_is_away_for_a_while(tmp_path, caplog):
    class Mending(Worker):
        def await_confirmation(self):
            if len(self.reports) == 3:
                (tmp_path / "runs").unlink()

    (tmp_path / "runs").write_text("in the way")
    spec = resolve_run("random", "CartPole-v1", steps=12)
    worker = attempt(tmp_path, spec, checkpoint_seconds=1e-9, worker=Mending())
    assert worker.reports[-1].ending.outcome == "succeeded"
    assert load(ArtifactStore(str(tmp_path)), worker.checkpoints[-1]).state["step"] == 12
    assert "Training goes on" in caplog.text


def test_resuming_and_the_last_checkpoint_wait_for_a_store_that_is_away(tmp_path, monkeypatch):
    def failing_once(method):
        errors = [OSError("no answer")]

        def call(*arguments, **options):
            if errors:
                raise errors.pop()
            return method(*arguments, **options)

        return call

    [checkpoint] = attempt(tmp_path, resolve_run("random", "CartPole-v1", steps=5)).checkpoints
    monkeypatch.setattr(training, "_PAUSES", (0,))
    for name in ("read", "write"):
        monkeypatch.setattr(ArtifactStore, name, failing_once(getattr(ArtifactStore, name)))
    worker = attempt(tmp_path, resolve_run("random", "CartPole-v1", steps=9), 2, checkpoint)
    assert worker.reports[-1].ending.outcome == "succeeded"
    assert load(ArtifactStore(str(tmp_path)), worker.checkpoints[-1]).state["step"] == 9


def test_a_checkpoint_on_another_machines_disk_fails_the_run_with_the_remedy(tmp_path):
    spec = resolve_run("random", "CartPole-v1", steps=5)
    [checkpoint] = attempt(tmp_path / "one", spec).checkpoints
    ending = attempt(tmp_path / "other", spec, 2, checkpoint).reports[-1].ending
    assert ending.outcome == "failed"
    assert "must share FORAY_ARTIFACT_URL" in ending.reason


def test_a_report_stored_twice_counts_once_and_only_a_new_checkpoint_forgives_crashes(
    resources, db
):
    queue_run(db)
    lease = claim(resources, add_worker(db)).lease

    def store(path):
        report = Report(
            position=Position(step=9, elapsed=1, steps_per_second=9),
            episodes=[{"index": 0, "step": 5, "return_": 2}],
            notes=[{"code": "a", "message": "b"}],
            files=[StoredFile(name="weights", step=9, path=path, size=1)],
            checkpoint="manifest",
        )
        with db.write() as session:
            run = leases.hold(session, resources.settings, lease)
            run.crashes = 2
            replaced = record(session, run, session.get(Attempt, lease), report)
        return replaced, run.episodes, len(run.warnings), run.checkpoint_step, run.crashes

    assert store("old") == ([], 1, 1, 9, 0)
    assert store("old") == ([], 1, 1, 9, 2)
    assert store("new")[0] == ["old"]


def test_a_loss_that_turns_nan_fails_the_run_with_that_cause_said_once(tmp_path):
    params = {**SMALL, "learning_rate": 1e6, "optimizer": "adam", "loss": "squared"}
    worker = attempt(tmp_path, resolve_run("ddqn", "CartPole-v1", params=params, steps=5_000))
    ending = worker.reports[-1].ending
    assert ending.outcome == "failed"
    assert ending.reason.startswith("Training diverged by step")

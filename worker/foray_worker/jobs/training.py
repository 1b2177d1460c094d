"""One attempt at a run, in the child process. It knows the artifact store, but no database."""

import errno
import logging
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial

from foray.errors import ForayError
from foray.infra.artifacts import ArtifactStore, new_artifact_path
from foray.infra.retries import retry
from foray.records import Arrays, Episode, Metric, Note
from foray_worker.agents.base import TrainingDiverged
from foray_worker.jobs.link import Link
from foray_worker.jobs.messages import Assignment, Ending, Position, Report, StoredFile
from foray_worker.training import versions
from foray_worker.training.checkpoints import Checkpoints, encode_arrays
from foray_worker.training.trainer import Trainer

logger = logging.getLogger(__name__)

_SLICE_SECONDS = 0.25
_REPORT_SECONDS = 1.0
_SLICES_TIMED = 60
_PAUSES = (1, 2, *[5] * 60)
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# This process runs the code that it imported at its start, whatever is installed later.
_versions = cache(versions)


class StoreFailed(Exception):
    """The artifact store refused, and may well work again later."""


class _Reporter:
    """The trainer's recorder. It gathers a report, and sends it to the worker."""

    def __init__(self, link: Link, store: ArtifactStore, run_id: int) -> None:
        self.report = Report()
        self._link = link
        self._store = store
        self._run_id = run_id
        self._arrays: dict[tuple[str, int], bytes] = {}

    def episode(self, episode: Episode) -> None:
        self.report.episodes.append(episode)

    def metric(self, metric: Metric) -> None:
        self.report.metrics.append(Metric(metric.name, int(metric.step), float(metric.value)))

    def arrays(self, name: str, step: int, arrays: Arrays) -> None:
        self._arrays[name, step] = encode_arrays(arrays)

    def note(self, code: str, message: str) -> None:
        logger.info("%s", message)
        self.report.notes.append(Note(code=code, message=message))

    @property
    def has_files(self) -> bool:
        return bool(self._arrays)

    def send(self, *, confirm: bool = False) -> None:
        self.report.confirm = confirm
        self._link.send(self.report)
        self.report = Report()
        if confirm:
            self._link.await_confirmation()

    def write_files(self) -> None:
        """They count once the next report is stored."""
        for (name, step), content in list(self._arrays.items()):
            path = new_artifact_path(self._run_id, ".safetensors")
            self._store.write(path, content)
            self.report.files.append(StoredFile(name=name, step=step, path=path, size=len(content)))
            del self._arrays[name, step]


class _Attempt:
    def __init__(self, link: Link, job: Assignment) -> None:
        self._link = link
        self._job = job
        store = ArtifactStore(job.artifact_url)
        self.reporter = _Reporter(link, store, job.run_id)
        self._checkpoints = Checkpoints(store, job.run_id, job.attempt, self._still_working)
        self._recent: deque[tuple[int, float]] = deque(maxlen=_SLICES_TIMED)

    def train(self) -> Ending:
        job = self._job
        trainer = Trainer(job.spec, self.reporter, device=job.device, threads=job.threads)
        with closing(trainer):
            if job.checkpoint:
                self._patiently(partial(self._restore, trainer, job.checkpoint))
            self.reporter.report.device, self.reporter.report.versions = trainer.device, _versions()
            began_at = self._position(trainer).elapsed
            self._advance(trainer)
            if trainer.done or trainer.elapsed > began_at:
                trainer.finish()
                self._patiently(partial(self._save, trainer, checkpoint=True))
            return Ending(outcome="succeeded" if trainer.done else "stopped")

    def _restore(self, trainer: Trainer, checkpoint: str) -> None:
        try:
            trainer.restore(self._checkpoints.resume(checkpoint))
        except OSError as error:
            raise StoreFailed(f"The checkpoint could not be read: {error}.") from error

    def _patiently(self, use_store: Callable[[], None]) -> None:
        """Without pauses, a short outage of the store would use up a run's crashes in seconds."""

        def may_pass(error: BaseException) -> bool:
            return isinstance(error, StoreFailed) and not self._link.stop_requested

        def report(error: BaseException, failures: int) -> None:
            logger.warning("%s Trying again in %d s.", error, _PAUSES[failures - 1])
            self._still_working()

        retry(use_store, when=may_pass, pauses=_PAUSES, before_pause=report)

    def _advance(self, trainer: Trainer) -> None:
        reported = checkpointed = time.monotonic()
        while not (trainer.done or self._link.stop_requested):
            if time.monotonic() - checkpointed >= self._job.checkpoint_seconds:
                self._save_if_possible(trainer, checkpoint=True)
                reported = checkpointed = time.monotonic()
            elif time.monotonic() - reported >= _REPORT_SECONDS:
                self._save_if_possible(trainer, checkpoint=False)
                reported = time.monotonic()
            try:
                trainer.advance(min(_SLICE_SECONDS, self._job.checkpoint_seconds))
            finally:
                self.reporter.report.position = self._position(trainer)

    def _position(self, trainer: Trainer) -> Position:
        self._recent.append((trainer.step, trainer.elapsed))
        step, elapsed = self._recent[0]
        seconds = trainer.elapsed - elapsed
        speed = (trainer.step - step) / seconds if seconds else None
        return Position(step=trainer.step, elapsed=trainer.elapsed, steps_per_second=speed)

    def _save_if_possible(self, trainer: Trainer, *, checkpoint: bool) -> None:
        """Days of training should outlast a few minutes without the store."""
        try:
            self._save(trainer, checkpoint=checkpoint)
        except StoreFailed as error:
            logger.warning("%s Training goes on.", error)

    def _save(self, trainer: Trainer, *, checkpoint: bool) -> None:
        def commit(manifest: str) -> None:
            self.reporter.report.position = self._position(trainer)
            self.reporter.report.checkpoint = manifest
            logger.info("Saved a checkpoint at step %s", f"{trainer.step:,}")
            self.reporter.send(confirm=True)

        # Files are written only just after the worker has confirmed that it still holds the run.
        self.reporter.send(confirm=checkpoint or self.reporter.has_files)
        try:
            self.reporter.write_files()
            if checkpoint:
                self._checkpoints.save(trainer.snapshot(), commit)
            elif self.reporter.report.files:
                self.reporter.send()
        except OSError as error:
            if error.errno in _FULL:
                raise ForayError(
                    f"The artifact store is full ({error.strerror}). Make room at "
                    "FORAY_ARTIFACT_URL, then resume the run from its last checkpoint."
                ) from error
            raise StoreFailed(f"The artifact store could not be written: {error}.") from error

    def _still_working(self) -> None:
        self._link.send(Report())


def train(link: Link, assignment: str) -> None:
    """Train until the budget is spent or the worker asks to stop. The last report says which."""
    attempt = _Attempt(link, Assignment.model_validate_json(assignment))
    try:
        ending = attempt.train()
        # PyTorch keeps memory, a CUDA context and settings that the next run should not inherit.
        ending.reusable = "torch" not in sys.modules
    except StoreFailed as error:
        ending = Ending(outcome="stopped" if link.stop_requested else "crashed", reason=str(error))
    except Exception as error:
        ending = Ending(outcome="failed", reason=_cause(error), traceback=traceback.format_exc())
    attempt.reporter.report.ending = ending
    attempt.reporter.send()


def _cause(error: Exception) -> str:
    if isinstance(error, ForayError | TrainingDiverged):
        return str(error)
    return f"{type(error).__name__}: {error}".partition("\n")[0]

"""Training one run into a run folder, with a progress bar."""

import re
import socket
import traceback
from collections import deque
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from statistics import fmean

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from foray.catalog.registry import get_algorithm
from foray.catalog.resolve import load_task
from foray.catalog.tasks import task_name
from foray.cli.signals import stop_requests
from foray.errors import Conflict, ForayError, InvalidInput
from foray.records import Episode, RunInfo, RunSpec
from foray.records.folder import FolderRecorder
from foray_worker.devices import check_device_name

_INTERRUPTED = 130


def train_into_folder(spec: RunSpec, device: str, threads: int, out: Path | None) -> None:
    check_device_name(device, "--device")
    if device.startswith("cuda") and not get_algorithm(spec.algorithm).uses_gpu:
        raise InvalidInput(f"{spec.algorithm} runs on the CPU only", field="--device")
    recorder = _open_folder(out or _free_folder(spec), spec)
    info = recorder.info
    try:
        info.status = "succeeded" if _run(spec, recorder, device, threads) else "cancelled"
    except Exception:
        info.status, info.error = "failed", traceback.format_exc()
        raise
    finally:
        info.finished_at = datetime.now(UTC)
        recorder.flush()
    for note in info.warnings:
        typer.echo(f"Note: {note.message}", err=True)
    ending = "Trained" if info.status == "succeeded" else "Stopped after"
    typer.echo(f"{ending} {info.step:,} steps{recorder.score()}. The run is in {recorder.folder}")
    if info.status == "cancelled":
        raise typer.Exit(_INTERRUPTED)


class _Folder(FolderRecorder):
    """A run folder that also keeps the score: the mean of the last 100 training returns."""

    def __init__(self, folder: Path, info: RunInfo) -> None:
        super().__init__(folder, info)
        self._returns: deque[float] = deque(maxlen=100)

    def episode(self, episode: Episode) -> None:
        super().episode(episode)
        if episode.phase == "train":
            self._returns.append(episode.return_)

    def score(self) -> str:
        return f", score {fmean(self._returns):,.2f}" if self._returns else ""


def _free_folder(spec: RunSpec) -> Path:
    name = re.sub(r"[^\w.-]+", "-", f"{spec.algorithm}-{spec.environment}-seed{spec.seed}")
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _open_folder(folder: Path, spec: RunSpec) -> _Folder:
    if any((folder / name).exists() for name in ("run.json", "episodes.csv", "metrics.csv")):
        raise Conflict(f"{folder} already holds a run. Choose another folder", field="--out")
    info = RunInfo(
        **dict(spec),
        label=spec.algorithm,
        source="trained",
        status="running",
        frames_per_step=load_task(spec.environment, spec.environment_params).facts.frames_per_step,
        host=socket.gethostname(),
        started_at=datetime.now(UTC),
    )
    try:
        return _Folder(folder, info)
    except OSError as error:
        raise ForayError(f"cannot write to {folder}: {error.strerror}", field="--out") from error


def _run(spec: RunSpec, recorder: _Folder, device: str, threads: int) -> bool:
    """Train, and say whether the whole budget was used."""
    from foray_worker.training import versions
    from foray_worker.training.trainer import Trainer

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[status]}"),
        console=Console(stderr=True),
        auto_refresh=False,
    )
    title = f"{spec.algorithm} on {task_name(spec.environment, spec.environment_params)}"
    bar = progress.add_task(title, total=1, status="")
    with (
        stop_requests() as stop,
        closing(Trainer(spec, recorder, device=device, threads=threads)) as trainer,
        progress,
    ):
        recorder.info.device, recorder.info.versions = trainer.device, versions()
        while not (trainer.done or stop.is_set()):
            try:
                trainer.advance(0.5)
            finally:
                recorder.info.step = trainer.step
            recorder.flush()
            progress.update(
                bar,
                completed=spec.budget.share_used(trainer.step, trainer.episodes),
                status=f"{trainer.step / trainer.elapsed:,.0f} steps/s{recorder.score()}",
                refresh=True,
            )
        trainer.finish()
        return trainer.done

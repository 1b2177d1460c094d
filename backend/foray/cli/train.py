"""``foray train``: one run in this process, with no server."""

import json
import re
import socket
import traceback
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from foray.catalog.registry import get_algorithm
from foray.catalog.resolve import resolve_run, resolve_task
from foray.catalog.tasks import task_name
from foray.cli.signals import stop_requests
from foray.errors import Conflict, ForayError, InvalidInput
from foray.records import Episode, RunInfo, RunSpec
from foray.records.folder import FolderRecorder

_INTERRUPTED = 130


def train(
    algorithm: Annotated[str, typer.Argument(help="Such as bdqn, ddqn or rlspo.")],
    environment: Annotated[str, typer.Argument(help="Such as Pong, CartPole-v1 or RiverSwim.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Train for so many steps.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="Or for so many episodes.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The root of all randomness.")] = 0,
    preset: Annotated[
        str | None, typer.Option(help="The algorithm's preset. By default it suits the task.")
    ] = None,
    params: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a parameter of the algorithm."),
    ] = None,
    environment_params: Annotated[
        list[str] | None,
        typer.Option("--env", metavar="KEY=VALUE", help="Set a parameter of the environment."),
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    threads: Annotated[int, typer.Option(min=1, help="CPU threads for a neural network.")] = 1,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. By default one in ./runs.")
    ] = None,
) -> None:
    """Train one run here, with no server, into a run folder that `foray import` reads."""
    spec = resolve_run(
        algorithm,
        environment,
        preset=preset,
        params=_assignments(params or (), "--set"),
        environment_params=_assignments(environment_params or (), "--env"),
        seed=seed,
        steps=steps,
        episodes=episodes,
    )
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InvalidInput(f"expected auto, cpu, cuda or cuda:N, not {device!r}", field="--device")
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


def _assignments(texts: Sequence[str], flag: str) -> dict[str, Any]:
    """A value is read as JSON where it is JSON, and is otherwise text."""
    values = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InvalidInput(f"expected KEY=VALUE, not {text!r}", field=flag)
        try:
            values[name] = json.loads(value)
        except ValueError:
            values[name] = value
    return values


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
        frames_per_step=resolve_task(
            spec.environment, spec.environment_params
        ).facts.frames_per_step,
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

"""Writing a run folder: run.json, episodes.csv, metrics.csv and artifacts/NAME/STEP.SUFFIX."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from foray.records.points import Arrays, Episode, Metric
from foray.records.run import Note, RunInfo
from foray.records.secrets import blank_secrets

FORMAT_VERSION = 1
EPISODE_COLUMNS = ("phase", "index", "step", "return", "length", "elapsed")
METRIC_COLUMNS = ("name", "step", "value")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def protect_cell(text: str) -> str:
    """Keep a spreadsheet from reading `text` as a formula. `restore_cell` undoes it."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def restore_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def describe(info: RunInfo) -> str:
    """The text of run.json."""
    values = blank_secrets(info.model_dump(mode="json")) | {"key": info.key}
    return json.dumps({"format_version": FORMAT_VERSION, **values}, indent=2)


class FolderRecorder:
    """A `Recorder` that appends to a run folder. Change `info`, then flush, to update run.json."""

    def __init__(self, folder: Path, info: RunInfo) -> None:
        self.folder = folder
        self.info = info
        self._episodes: list[Sequence[object]] = []
        self._metrics: list[Sequence[object]] = []
        folder.mkdir(parents=True, exist_ok=True)
        for name, header in (("episodes.csv", EPISODE_COLUMNS), ("metrics.csv", METRIC_COLUMNS)):
            if not (folder / name).exists():
                self._append(name, [header])
        self.flush()

    def episode(self, episode: Episode) -> None:
        e = episode
        self._episodes.append((e.phase, e.index, e.step, float(e.return_), e.length, e.elapsed))

    def metric(self, metric: Metric) -> None:
        self._metrics.append((protect_cell(metric.name), metric.step, float(metric.value)))

    def arrays(self, name: str, step: int, arrays: Arrays) -> None:
        # Imported here so that the training benchmark needs no safetensors.
        from safetensors.numpy import save

        path = self.folder / "artifacts" / name / f"{step}.safetensors"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(save({key: array.copy(order="C") for key, array in arrays.items()}))

    def note(self, code: str, message: str) -> None:
        self.info.warnings = [*self.info.warnings, Note(code=code, message=message)]

    def flush(self) -> None:
        self._append("episodes.csv", self._episodes)
        self._episodes.clear()
        self._append("metrics.csv", self._metrics)
        self._metrics.clear()
        # Renamed into place, so that a kill never leaves half a description.
        draft = self.folder / "run.json.part"
        draft.write_text(describe(self.info), encoding="utf-8")
        draft.replace(self.folder / "run.json")

    def _append(self, name: str, rows: Iterable[Sequence[object]]) -> None:
        with (self.folder / name).open("a", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)

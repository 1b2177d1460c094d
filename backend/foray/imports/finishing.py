"""From a draft to a record: overrides, units, restarts, and questions on what is left unsaid."""

import hashlib
import json
import re
from typing import Any

import numpy as np

from foray.catalog.registry import find_environment
from foray.errors import InvalidInput, Problem
from foray.http.schemas import MAX_STEP
from foray.imports import limits
from foray.imports.checks import checked_info, checked_name
from foray.imports.drafts import Draft, Found, Series, warning
from foray.imports.paths import Hints, algorithm_in, known_environment, read_path
from foray.imports.schemas import Overrides
from foray.imports.uploads import check_limit
from foray.records import Episodes, Floats, Integers, Points, RunRecord
from foray.text.values import read_value
from foray.text.wording import plural


def run_key(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, default=str).encode(), digest_size=16).hexdigest()


def relabel(read: str | None, overrides: Overrides) -> str | None:
    if overrides.label and (read or "{label}" not in overrides.label):
        return overrides.label.replace("{label}", read or "")
    return read or overrides.algorithm


def family_of(environment: str | None) -> str | None:
    found = find_environment(environment or "")
    return found[0].family if found else None


def environment_of(draft: Draft, overrides: Overrides) -> str | None:
    """An override that names the game of the files' id leaves what that id says of the protocol."""
    read, given = (
        name and (known_environment(name) or name)
        for name in (draft.environment or read_path(draft.path).environment, overrides.environment)
    )
    first, second = find_environment(read or ""), find_environment(given or "")
    if first and second and first[0] is second[0] and not second[1]:
        return read
    return given or read


def finish(draft: Draft, overrides: Overrides) -> Found:
    hints = read_path(draft.path)
    task = environment_of(draft, overrides)
    environment, task_params = _split_task(task)
    read_label = draft.label or hints.label
    label = relabel(read_label, overrides)
    family = family_of(environment)
    frames = overrides.frames_per_step or draft.frames_per_step
    questions = _questions(draft, overrides, environment, label)
    if questions or not environment or not label:
        raise InvalidInput.of(questions)
    in_frames = (overrides.unit or draft.unit) == "frames"
    axis = _Axis(draft, overrides, frames or 1 if in_frames else 1)
    episodes = {phase: axis.episodes(series) for phase, series in draft.returns.items()}
    check_limit(len(draft.metrics), limits.MAX_COLUMNS, "metrics", draft.files[0].path)
    metrics = {
        checked_name(name, draft.files[0]): axis.points(series)
        for name, series in draft.metrics.items()
    }
    seed = _seed(draft, overrides, hints)
    protocol: dict[str, Any] = {**draft.protocol, **({"frames_per_step": frames} if frames else {})}
    known = find_environment(task or "")
    values = {
        "algorithm": overrides.algorithm or algorithm_in(read_label or label) or label,
        "label": label,
        "environment": environment,
        "environment_params": task_params | (protocol if family == "atari" else {}),
        "seed": seed,
        "name": draft.name,
        "params": draft.params,
        "frames_per_step": frames,
        "already_means": overrides.points == "means" if overrides.points else draft.means,
        "warnings": draft.warnings,
        "key": run_key(label, known[0].name if known else task, seed, draft.identity),
    }
    record = RunRecord(
        checked_info(values, draft.files[0]),
        {phase: batch for phase, batch in episodes.items() if len(batch)},
        {name: points for name, points in metrics.items() if len(points)},
    )
    return Found(
        record=record,
        format=draft.format,
        files=draft.files,
        identified=draft.identity is not None,
        restart_step=axis.restart_step,
        warnings=draft.warnings,
    )


def _split_task(task: str | None) -> tuple[str | None, dict[str, Any]]:
    """``DeepSea(size=20)``, as Foray names tasks, is an environment with its parameters."""
    named = re.fullmatch(r"([^(]+)\((\w+=[^,=]+(?:, ?\w+=[^,=]+)*)\)", task or "")
    if not (named and find_environment(named[1])):
        return task, {}
    pairs = (pair.strip().split("=") for pair in named[2].split(","))
    return named[1], {name: read_value(text) for name, text in pairs}


def _seed(draft: Draft, overrides: Overrides, hints: Hints) -> int | None:
    return next((s for s in (overrides.seed, draft.seed, hints.seed) if s is not None), None)


def _questions(
    draft: Draft, overrides: Overrides, environment: str | None, label: str | None
) -> list[Problem]:
    family, unit = family_of(environment), overrides.unit or draft.unit
    asked = {}
    if not environment:
        asked["environment"] = "does not say which environment or game was played"
    if not label:
        asked["label"] = "does not say which agent played"
    if draft.counter and not (overrides.step_scale or overrides.unit or overrides.step_column):
        asked["step_scale"] = (
            "seems to count rows or iterations. Give the steps in each, 1 if they are steps, or "
            "else name the column of steps"
        )
    elif unit is None and family == "atari":
        asked["unit"] = "does not say whether it counts steps or frames"
    # Off Atari, a frame of an environment that Foray knows is a step.
    frames = overrides.frames_per_step or draft.frames_per_step
    if unit == "frames" and not frames and environment and family in ("atari", None):
        asked["frames_per_step"] = "counts frames, and does not say how many make a step"
    if draft.means is None and not overrides.points:
        asked["points"] = "does not say whether its values are single episodes or already means"
    return [Problem(field, f"{draft.files[0].path} {cause}") for field, cause in asked.items()]


class _Axis:
    """Turns the series of one draft into points at rising steps."""

    def __init__(self, draft: Draft, overrides: Overrides, frames: int) -> None:
        self._draft, self._file, self._frames = draft, draft.files[0], frames
        self._scale = overrides.step_scale or draft.scale
        self._restarts = overrides.restarts
        self.restart_step: int | None = None

    def episodes(self, series: Series) -> Episodes:
        usable = np.isfinite(series.x) & np.isfinite(series.value)
        if lost := int((~usable).sum()):
            self._warn("missing_values", f"left out {plural(lost, 'row')} with no step or return")
        rows = np.flatnonzero(usable)
        step, order = self._in_order(self._steps(series, rows), report=True)
        rows = rows[order]
        unknown = np.full(len(rows), np.nan)
        length = unknown if series.length is None else series.length[rows] // self._frames
        elapsed = unknown if series.elapsed is None else series.elapsed[rows]
        index = np.arange(len(rows))
        return Episodes(index, step, series.value[rows], known(length), known(elapsed))

    def points(self, series: Series) -> Points:
        rows = np.flatnonzero(np.isfinite(series.x))
        step, order = self._in_order(self._steps(series, rows), report=False)
        last = np.append(step[1:] != step[:-1], True)[: len(step)]
        return Points(step[last], series.value[rows[order]][last])

    def _steps(self, series: Series, rows: Integers) -> Integers:
        x = series.x[rows] * (1 if series.counts_steps else self._scale)
        whole = np.rint(x)
        if (outside := (whole < 0) | (whole > MAX_STEP)).any():
            raise self._file.error(f"the step {x[outside][0]:g} is not from 0 to {MAX_STEP:,}")
        if self._scale == 1 and (broken := np.abs(x - whole) > 1e-6).any():
            cause = f"the step {x[broken][0]:g} is no whole number. Give what to multiply steps by"
            raise self._file.error(cause, "step_scale")
        return whole.astype(np.int64) // (1 if series.counts_steps else self._frames)

    def _in_order(self, step: Integers, *, report: bool) -> tuple[Integers, Integers]:
        """The steps to keep, and their rows."""
        rows = np.arange(len(step))
        starts = np.flatnonzero(np.diff(step) < 0) + 1
        if not len(starts):
            return step, rows
        if len(step) > 2 and (np.diff(step) <= 0).all():
            return step[::-1], rows[::-1]
        first = int(starts[0])
        fact = f"steps go back {plural(len(starts), 'time')}, first from {step[first - 1]:,} to "
        fact += f"{step[first]:,}"
        if self._restarts == "sort":
            rows, outcome = np.argsort(step, kind="stable"), "Sorted the rows"
        elif self._restarts == "append":
            gained = np.zeros_like(step)
            gained[starts] = step[starts - 1]
            step, outcome = step + np.cumsum(gained), "Counted on from the step before"
        else:
            rows = _surviving(step, starts)
            lost = 1 - len(rows) / len(step)
            anew = step[starts].min() <= step[0]
            doubtful = (anew and lost >= 1 / 3) or (len(starts) > 10 and lost > 0.05)
            if doubtful and report and not self._restarts:
                raise self._file.error(
                    f"{fact}. Say whether later rows replace the earlier ones, are appended to "
                    "them, or need sorting. Several runs in one file need a seed or run column, "
                    "and episodes' lengths must be named as the column of lengths",
                    "restarts",
                )
            outcome = f"Later rows replace {plural(len(step) - len(rows), 'earlier row')}"
            self.restart_step = min(int(step[starts].min()), self.restart_step or MAX_STEP)
        if report:
            self._warn("steps_go_back", f"{fact}. {outcome}")
        return step[rows], rows

    def _warn(self, code: str, message: str) -> None:
        self._draft.warnings.append(warning(code, self._file, message))


def _surviving(step: Integers, starts: Integers) -> Integers:
    """The rows that no later restart went back over."""
    ceiling = np.full(len(step), np.iinfo(np.int64).max)
    ceiling[starts - 1] = step[starts]
    return np.flatnonzero(step < np.minimum.accumulate(ceiling[::-1])[::-1])


def known(values: Floats) -> Floats:
    """A length or time that cannot be is unknown."""
    return np.where((values >= 0) & (values <= MAX_STEP), values, np.nan)

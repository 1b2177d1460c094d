"""Stable-Baselines3: the monitors, evaluations and RL Zoo settings of one folder are one run."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from foray.imports import columns
from foray.imports.drafts import Draft, Reading, Series, warning
from foray.imports.finishing import environment_of, family_of
from foray.imports.paths import read_path
from foray.imports.plain_yaml import read_mapping
from foray.imports.readers import arrays
from foray.imports.sheets import read_sheet
from foray.imports.uploads import File
from foray.records import Floats

SETTINGS = ("args.yml", "config.yml")
_ATARI_WRAPPER_FRAMES = 4
_COLUMNS = ("r", "l", "t")


def is_monitor(file: File) -> bool:
    return file.name.endswith("monitor.csv") or (
        file.name.endswith(".csv") and b'#{"t_start"' in file.read()[:100]
    )


def is_evaluations(file: File) -> bool:
    return file.name.endswith("evaluations.npz")


def read(
    files: list[File], reading: Reading, read_logs: Callable[[], list[Draft]]
) -> Iterator[Draft]:
    """`read_logs` gives the folder's progress.csv and event files, as drafts."""
    runs = _by_run([file for file in files if file.name.endswith(".csv")], reading)
    logs = read_logs()
    evaluations = [file for file in files if is_evaluations(file)]
    if len(runs) > 1:
        # With several runs in the folder, nothing says whose the other files are.
        yield from (_draft(run, [], [], reading) for run in runs)
        yield from logs
        runs, logs = [], []
    if runs or logs or evaluations:
        settings = [file for file in files if file.name in SETTINGS]
        draft = _draft(runs[0] if runs else [], [*evaluations[:1], *settings], logs, reading)
        if draft.returns:
            yield draft
    for file in evaluations[1:]:
        yield _draft([], [file], [], reading)


def _by_run(monitors: list[File], reading: Reading) -> list[list[File]]:
    """0.monitor.csv and 1.monitor.csv are one run's environments. seed0 and seed1 are two runs."""
    runs: dict[tuple[object, ...], list[File]] = {}
    for file in monitors:
        hints = read_path(file.path.with_suffix(""))
        if hints.phase == "eval" and not reading.overrides.phase:
            reading.skip(file, "monitors evaluation, and does not say at which training steps")
        else:
            runs.setdefault((hints.label, hints.environment, hints.seed), []).append(file)
    return list(runs.values())


def _draft(monitors: list[File], others: list[File], logs: list[Draft], reading: Reading) -> Draft:
    files = [*monitors, *(file for log in logs for file in log.files), *others]
    named = monitors or [file for file in files if is_evaluations(file)]
    path = named[0].path.with_suffix("") if named else files[0].path.parent
    draft = Draft(format="sb3", files=files, path=path, means=False, unit="steps")
    for file in others:
        if file.name in SETTINGS:
            _add_settings(draft, file)
    _add_monitors(draft, monitors, reading)
    environment = environment_of(draft, reading.overrides) or ""
    atari = family_of(environment) == "atari"
    wrapped = "noframeskip" in (draft.environment or environment).lower()
    if atari and wrapped:
        draft.frames_per_step = _frame_skip(draft.params)
    if atari and draft.returns:
        # A monitor lies under AtariWrapper, and so sees every frame of a NoFrameskip id.
        draft.unit = "frames" if wrapped and draft.environment else None
    for log in logs:
        _add_log(draft, log)
    for file in filter(is_evaluations, others):
        _add_evaluations(draft, file, lengths=not atari or draft.unit != "steps")
    return draft


def _frame_skip(params: dict[str, Any]) -> int:
    given = re.search(r'"frame_skip": (\d{1,2})\b', json.dumps(params.get("env_wrapper")))
    return max(int(given[1]), 1) if given else _ATARI_WRAPPER_FRAMES


def _add_settings(draft: Draft, file: File) -> None:
    values = read_mapping(file)
    if file.name == "config.yml":
        draft.params = values
        return
    algorithm, environment, seed = (values.get(name) for name in ("algo", "env", "seed"))
    draft.label = algorithm if isinstance(algorithm, str) else None
    draft.environment = environment if isinstance(environment, str) else None
    draft.seed = seed if isinstance(seed, int) and seed >= 0 else None


def _add_monitors(draft: Draft, monitors: list[File], reading: Reading) -> None:
    distinct: dict[bytes, File] = {}
    for file in monitors:
        if (first := distinct.setdefault(file.read(), file)) is not file:
            reading.skip(file, f"is a copy of {first.path.name}")
    read = [found for file in distinct.values() if (found := _read_monitor(draft, file, reading))]
    if not read:
        return
    if len(read) > 1 and any(np.isnan(start) for start, _ in read):
        raise monitors[0].error("cannot be merged with the other monitors: one has no t_start")
    began = float(np.nan_to_num(min(start for start, _ in read)))
    for start, rows in read:
        rows[2] += np.nan_to_num(start - began)
    returns, lengths, times = np.concatenate([rows for _, rows in read], axis=1)
    order = np.argsort(times, kind="stable")
    series = Series(np.cumsum(lengths[order]), returns[order], lengths[order], times[order])
    draft.returns[reading.overrides.phase or "train"] = series
    draft.identity = f"started {began}" if began else None


def _read_monitor(draft: Draft, file: File, reading: Reading) -> tuple[float, Floats] | None:
    """Its start time, and its returns, lengths and times as three rows."""
    sheet = read_sheet(file, reading.overrides.decimal, lambda name: name.lower() in _COLUMNS)
    if sheet is None or not sheet.lines:
        reading.skip(file, "holds no episodes")
        return None
    names = [columns.choose(name, [], sheet.header, file, "files") for name in _COLUMNS]
    r, length, t = (sheet.numbers(sheet.header.index(n), whole=n.lower() == "l") for n in names)
    if (bad := ~(length >= 0)).any():
        line = sheet.lines[int(np.argmax(bad))]
        raise file.error(f"line {line} has no length, so the later episodes' steps are unknown")
    draft.warnings += sheet.warnings
    # A spreadsheet splits and quotes the line of JSON, so it is searched rather than parsed.
    start = np.nan
    if found := re.search(r't_start"*: *([\d.]+)', sheet.preamble, re.I):
        with suppress(ValueError):
            start = float(found[1])
    if found := re.search(r'env_id"*: *"+([^"]+)"', sheet.preamble, re.I):
        named = draft.environment if found[1] == "None" else found[1]
        if draft.environment not in (None, named):
            cause = f"is of {named}, but another file of its folder is of {draft.environment}"
            raise file.error(f"{cause}. Give each run a folder")
        draft.environment = named
    return start, np.array([r, length, _rising(t, draft, file)])


def _rising(times: Floats, draft: Draft, file: File) -> Floats:
    """A restarted job appends to its monitor with its clock set back."""
    known = np.flatnonzero(np.isfinite(times))
    if not len(known):
        return np.zeros_like(times)
    times = np.interp(np.arange(len(times)), known, times[known])
    back = np.append(False, np.diff(times) < 0)
    if back.any():
        restart = "time goes back, as after a restart. Counted the later episodes on"
        draft.warnings.append(warning("restarted", file, restart))
    rising: Floats = times + np.cumsum(np.where(back, np.roll(times, 1), 0))
    return rising


def _add_log(draft: Draft, log: Draft) -> None:
    """The logger's means stand in for episodes only where there is no monitor."""
    draft.warnings += log.warnings
    draft.metrics |= {n: replace(series, counts_steps=True) for n, series in log.metrics.items()}
    if not draft.returns:
        draft.returns, draft.means, draft.identity = log.returns, log.means, log.identity


def _add_evaluations(draft: Draft, file: File, *, lengths: bool) -> None:
    found = arrays.load(file)
    steps, results = found.get("timesteps"), found.get("results")
    if steps is None or results is None or steps.ndim != 1 or results.shape[:1] != steps.shape:
        raise file.error("needs the array timesteps, and a row of results for each")
    if not results.size:
        return
    results = results.reshape(len(steps), -1)
    if draft.means:
        draft.returns["eval"] = Series(steps, results.mean(axis=1), counts_steps=True)
        return
    length = found.get("ep_lengths") if lengths else None
    draft.returns["eval"] = Series(
        np.repeat(steps, results.shape[1]),
        results.ravel(),
        length.ravel() if length is not None and length.size == results.size else None,
        counts_steps=True,
    )

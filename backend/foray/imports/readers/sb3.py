"""Stable-Baselines3: the monitors, evaluations and RL Zoo settings of one folder are one run."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from foray.imports import columns, configuration
from foray.imports.drafts import Draft, Reading, Series, warning
from foray.imports.finishing import environment_of
from foray.imports.grouping import ZOO_SETTINGS, by_folder, head, named
from foray.imports.known_logs import ATARI_FRAMES
from foray.imports.paths import read_path
from foray.imports.plain_yaml import read_mapping
from foray.imports.readers import arrays, json_rows, table, tensorboard
from foray.imports.sheets import Sheet, read_sheet
from foray.imports.uploads import File
from foray.records import Floats, Note
from foray.runs.applying_corrections import family_of
from foray.text.wording import plural

TAKES = ("return_column", "tag")
"""They choose among the series of a progress.csv or an event file."""
_COLUMNS = ("r", "l", "t")
_PROGRESS = ("progress.csv", "progress.json")
# A vector environment numbers its monitors, and OpenAI Baselines puts the process's number first.
_RANK = re.compile(r"^\d+(\.\d+)?\.(?=monitor)|(?<=^monitor)[-_.]?\d+", re.I)


@dataclass
class _Monitor:
    file: File
    start: float
    rows: Floats
    """Returns, lengths, times, times with no gaps to sort by, and which returns were logged."""
    environment: str | None
    warnings: list[Note]


def is_monitor(file: File) -> bool:
    return file.name.endswith("monitor.csv") or (
        file.name.endswith(".csv") and '#{"t_start"' in head(file, 100)
    )


def is_evaluations(file: File) -> bool:
    return file.name.endswith("evaluations.npz")


def is_log(file: File) -> bool:
    return file.name in _PROGRESS or tensorboard.is_events(file)


def find(files: list[File]) -> Iterator[list[File]]:
    for folder in by_folder(files):
        if own := [file for file in folder if is_monitor(file) or is_evaluations(file)]:
            logs = [file for file in folder if is_log(file) and file not in own]
            yield [*own, *logs, *(named(folder, *ZOO_SETTINGS) or configuration.beside(folder))]


def _logs(files: list[File], reading: Reading) -> list[Draft]:
    """What the folder's logger wrote, as drafts."""
    progress, lines = (named(files, name) for name in _PROGRESS)
    logs = [draft for file in progress for draft in table.read([file], reading, optional=True)]
    for file in lines:
        if progress:
            reading.skip(file, "repeats the progress.csv beside it")
        else:
            logs += json_rows.read([file], reading, optional=True)
    events = [file for file in files if tensorboard.is_events(file)]
    return [*logs, *(tensorboard.read(events, reading, optional=True) if events else ())]


def read(files: list[File], reading: Reading) -> Iterator[Draft]:
    others = (*ZOO_SETTINGS, *configuration.FILE_NAMES)
    monitors = [
        file for file in files if not (is_log(file) or is_evaluations(file) or file.name in others)
    ]
    runs = _by_run(monitors, reading)
    _check_obeyed(files, reading, has_episodes=bool(runs))
    logs = _logs(files, reading)
    evaluations = [file for file in files if is_evaluations(file)]
    if len(runs) > 1:
        # With several runs in the folder, nothing says whose the other files are.
        yield from (_draft(run, [], [], reading) for run in runs)
        yield from logs
        runs, logs = [], []
    if runs or logs or evaluations:
        settings = named(files, *others)
        draft = _draft(runs[0] if runs else [], [*evaluations[:1], *settings], logs, reading)
        if draft.returns:
            yield draft
    for file in evaluations[1:]:
        yield _draft([], [file], [], reading)


def _check_obeyed(files: list[File], reading: Reading, *, has_episodes: bool) -> None:
    given = reading.overrides
    if (given.tag or given.return_column) and (has_episodes or not any(map(is_log, files))):
        cause = "is Stable-Baselines3's own record of episodes, whose returns cannot be chosen"
        raise files[0].error(cause, "tag" if given.tag else "return_column")


def _by_run(files: list[File], reading: Reading) -> list[list[_Monitor]]:
    """0.monitor.csv and 1.monitor.csv are one run's environments. run0 and run1 are two runs."""
    alike: dict[tuple[object, ...], list[File]] = {}
    distinct: dict[tuple[object, ...], File] = {}
    tests = {file for file in files if columns.phase_of(file.path.stem) == "eval"}
    for file in files:
        hints = read_path(path := _without_rank(file))
        is_test = reading.is_test or (file in tests and len(tests) < len(files))
        if (is_test or hints.phase == "eval") and not reading.overrides.phase:
            reading.skip(file, "monitors evaluation, and does not say at which training steps")
        elif (first := distinct.setdefault((hints.label, hints.seed, file.read()), file)) is file:
            numbers = re.findall(r"\d+", re.sub(r"\(\d+\)", "", path.name))
            key = hints.label, hints.environment, file in tests, *numbers
            alike.setdefault(key, []).append(file)
        else:
            reading.skip(file, f"is a copy of {first.path.name}")
    read = ([_read_monitor(file, reading) for file in group] for group in alike.values())
    return [run for group in read for run in _simultaneous([*filter(None, group)])]


def _without_rank(file: File) -> PurePosixPath:
    return file.path.parent / _RANK.sub("", file.path.stem)


def _simultaneous(monitors: list[_Monitor]) -> list[list[_Monitor]]:
    """A monitor that starts after the others have ended is of another run."""
    if len(monitors) > 1 and any(np.isnan(m.start + m.rows[2]).all() for m in monitors):
        cause = "cannot be merged with the other monitors: one has no t_start or no times under t"
        raise monitors[0].file.error(cause)
    runs: list[list[_Monitor]] = []
    end = -np.inf
    for monitor in sorted(monitors, key=lambda monitor: monitor.start):
        if not monitor.start <= end:
            runs.append([])
        runs[-1].append(monitor)
        end = max(end, monitor.start + monitor.rows[3, -1])
    return [sorted(run, key=lambda monitor: monitor.file.name) for run in runs]


def _draft(
    monitors: list[_Monitor], others: list[File], logs: list[Draft], reading: Reading
) -> Draft:
    own = [monitor.file for monitor in monitors]
    files = [*own, *(file for log in logs for file in log.files), *others]
    own = own or [file for file in files if is_evaluations(file)]
    path = _without_rank(own[0]) if own else files[0].path.parent
    draft = Draft(
        format="sb3", files=files, path=path, means=False, means_stated=True, unit="steps"
    )
    for file in named(others, *ZOO_SETTINGS):
        _add_settings(draft, file)
    if monitors:
        _add_monitors(draft, monitors, reading)
    if not named(others, *ZOO_SETTINGS):
        configuration.configure(draft, configuration.read_beside(files, reading), over_path=False)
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
    return max(int(given[1]), 1) if given else ATARI_FRAMES


def _add_settings(draft: Draft, file: File) -> None:
    values = read_mapping(file)
    if file.name == "config.yml":
        draft.params = values
        return
    algorithm, environment, seed = (values.get(name) for name in ("algo", "env", "seed"))
    draft.label = algorithm if isinstance(algorithm, str) else None
    draft.environment = environment if isinstance(environment, str) else None
    draft.seed = seed if isinstance(seed, int) and seed >= 0 else None


def _add_monitors(draft: Draft, monitors: list[_Monitor], reading: Reading) -> None:
    began = float(np.nan_to_num(min(monitor.start for monitor in monitors)))
    for monitor in monitors:
        played = monitor.environment or draft.environment
        if draft.environment not in (None, played):
            cause = f"is of {played}, but another file of its folder is of {draft.environment}"
            raise monitor.file.error(f"{cause}. Give each run a folder")
        draft.environment = played
        draft.warnings += monitor.warnings
        monitor.rows[2:4] += np.nan_to_num(monitor.start - began)
    merged = np.concatenate([monitor.rows for monitor in monitors], axis=1)
    returns, lengths, times, _, filled = merged[:, np.argsort(merged[3], kind="stable")]
    kept = filled > 0
    series = Series(np.cumsum(lengths)[kept], returns[kept], lengths[kept], times[kept])
    draft.returns[reading.overrides.phase or "train"] = series
    draft.identity = f"started {began}" if began else None


def _read_monitor(file: File, reading: Reading) -> _Monitor | None:
    sheet = read_sheet(file, reading.overrides.decimal, lambda name: name.lower() in _COLUMNS)
    if sheet is None or not sheet.lines:
        reading.skip(file, "holds no episodes")
        return None
    names = [columns.choose(name, [], sheet.header, file, "files") for name in _COLUMNS[:2]]
    r, length = (sheet.numbers(sheet.header.index(n), whole=n.lower() == "l") for n in names)
    timed = columns.find("t", sheet.header)
    t = sheet.numbers(sheet.header.index(timed)) if timed else np.full(len(r), np.nan)
    if (bad := ~(length >= 0)).any():
        line = sheet.lines[int(np.argmax(bad))]
        raise file.error(f"line {line} has no length, so the later episodes' steps are unknown")
    # A spreadsheet splits and quotes the line of JSON, so it is searched rather than parsed.
    start = np.nan
    if found := re.search(r't_start"*: *([\d.]+)', sheet.preamble, re.I):
        with suppress(ValueError):
            start = float(found[1])
    played = re.search(r'env_id"*: *"+(?!None")([^"]+)"', sheet.preamble, re.I)
    clock, filled = _rising(t, sheet), sheet.filled(sheet.header.index(names[0]))
    if empty := int((~filled).sum()):
        message = f"left out {plural(empty, 'row')} with no return"
        sheet.warnings.append(warning("missing_values", file, message))
    rows = np.array([r, length, np.where(np.isfinite(t), clock, np.nan), clock, filled])
    return _Monitor(file, start, rows, played[1] if played else None, sheet.warnings)


def _rising(times: Floats, sheet: Sheet) -> Floats:
    """A restarted job appends to its monitor with its clock set back."""
    known = np.flatnonzero(np.isfinite(times))
    if not len(known):
        return times
    times = np.interp(np.arange(len(times)), known, times[known])
    back = np.append(False, np.diff(times) < 0)
    if back.any():
        restart = "time goes back, as after a restart. Counted the later episodes on"
        sheet.warnings.append(warning("restarted", sheet.file, restart))
    rising: Floats = times + np.cumsum(np.where(back, np.roll(times, 1), 0))
    return rising


def _add_log(draft: Draft, log: Draft) -> None:
    """The logger's means stand in for episodes only where there is no monitor."""
    draft.warnings += log.warnings
    draft.metrics |= {n: replace(series, counts_steps=True) for n, series in log.metrics.items()}
    if not draft.returns:
        draft.returns, draft.identity = log.returns, log.identity
        if log.returns:
            draft.means, draft.means_stated = log.means, log.means_stated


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

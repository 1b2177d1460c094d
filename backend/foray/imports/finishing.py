"""From a draft to a record, and the questions on what its files leave unsaid."""

import hashlib
import json
from functools import lru_cache

from foray.catalog.registry import find_environment
from foray.errors import InvalidInput
from foray.imports import limits
from foray.imports.axis import Axis
from foray.imports.checks import checked_info, checked_name
from foray.imports.drafts import Draft, Found
from foray.imports.evidence import are_means
from foray.imports.paths import algorithm_in, known_environment, read_path
from foray.imports.schemas import Answers
from foray.imports.uploads import UnreadableFile, check_limit
from foray.records import Phase, RunInfo, RunRecord
from foray.runs.applying_corrections import corrected, family_of, split_task, with_frames

# Each override asks again what a run's path says.
_hints = lru_cache(maxsize=limits.MAX_RUNS)(read_path)


def run_key(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, default=str).encode(), digest_size=16).hexdigest()


def environment_of(draft: Draft, given: Answers) -> str | None:
    """An override that names the game of the files' id leaves what that id says of the protocol."""
    read, named = (
        name and (known_environment(name) or name)
        for name in (draft.environment or _hints(draft.path).environment, given.environment)
    )
    first, second = find_environment(read or ""), find_environment(named or "")
    if first and second and first[0] is second[0] and not second[1]:
        return read
    return named or read


def label_of(draft: Draft, given: Answers) -> str | None:
    read = draft.label or _hints(draft.path).label or given.algorithm
    if given.label and (read or "{label}" not in given.label):
        return given.label.replace("{label}", read or "")
    return read


def seed_of(draft: Draft, given: Answers) -> int | None:
    if "seed" in given.model_fields_set:
        return given.seed
    return _hints(draft.path).seed if draft.seed is None else draft.seed


def questions(draft: Draft, given: Answers) -> dict[str, str]:
    """By the override that answers it, each thing that must be known before `finish`."""
    environment = environment_of(draft, given)
    family, unit = family_of(environment), given.unit or draft.unit
    asked = {}
    if not environment:
        asked["environment"] = "does not say which environment or game was played"
    if not label_of(draft, given):
        asked["label"] = "does not say which agent played"
    if draft.counter and not (given.step_scale or given.step_column):
        asked["step_scale"] = (
            "seems to count rows, iterations or calls to a logger. Give the steps in each, 1 if "
            "they are steps, or else name the column of steps"
        )
    elif unit is None and family == "atari":
        asked["unit"] = "does not say what it counts. Choose steps or frames"
    # Off Atari, a frame of an environment that Foray knows is a step.
    frames = given.frames_per_step or draft.frames_per_step
    if unit == "frames" and not frames and environment and family in ("atari", None):
        asked["frames_per_step"] = "counts frames, and does not say how many make a step"
    asked = {field: f"{draft.files[0].path} {cause}" for field, cause in asked.items()}
    try:
        if "step_scale" not in asked and isinstance(doubt := _are_means(draft, given), str):
            asked["points"] = (
                f"{draft.files[0].path} {doubt}. Choose episodes (each row is the next episode, "
                "and a score averages the last 100) or means (each row stands alone)"
            )
    except UnreadableFile:
        raise
    except InvalidInput as error:
        asked |= {field or "files": message for field, message in error.problems}
    return asked


def _are_means(draft: Draft, given: Answers) -> bool | str:
    axis = Axis(draft, given)
    read = {phase: axis.episodes(series) for phase, series in draft.returns.items()}
    if given.points:
        return given.points == "means"
    if draft.means_stated:
        return bool(draft.means)
    phase: Phase = "train" if "train" in read else "eval"
    (episodes, rows), counter = read[phase], draft.returns[phase].episode
    counter = None if counter is None else counter[rows]
    return are_means(episodes, counter, environment_of(draft, given), phase, draft.means)


def finish(draft: Draft, given: Answers) -> Found:
    """The run that a draft with no open question stands for."""
    file, axis = draft.files[0], Axis(draft, given)
    episodes = {phase: axis.episodes(series)[0] for phase, series in draft.returns.items()}
    check_limit(len(draft.metrics), limits.MAX_COLUMNS, "metrics", file.path)
    metrics = {checked_name(name, file): axis.points(s) for name, s in draft.metrics.items()}
    info = _description(draft, given)
    info.warnings = [*draft.warnings, *axis.warnings]
    info.status = draft.status or info.status
    if "train" in draft.returns and (diverged := axis.divergence(draft.returns["train"])):
        info.status, info.error = "failed", diverged.message
        info.warnings.append(diverged)
    record = RunRecord(
        checked_info(info.model_dump(), file),
        {phase: batch for phase, batch in episodes.items() if len(batch)},
        {name: points for name, points in metrics.items() if len(points)},
    )
    return Found(
        record=record,
        format=draft.format,
        files=draft.files,
        identified=draft.identity is not None,
        restart_step=axis.restart_step,
        warnings=info.warnings,
    )


def _description(draft: Draft, given: Answers) -> RunInfo:
    task, label = environment_of(draft, given) or "", label_of(draft, given) or ""
    environment, task_params = split_task(task)
    info = RunInfo(
        algorithm=algorithm_in(draft.label or _hints(draft.path).label or label) or label,
        label=label,
        environment=environment,
        environment_params=task_params | (draft.protocol if family_of(task) == "atari" else {}),
        seed=seed_of(draft, given),
        name=draft.name,
        params=draft.params,
        frames_per_step=draft.frames_per_step,
        already_means=_are_means(draft, given) is True,
    )
    info = corrected(info, given.model_copy(update={"label": None, "environment": None}))
    info.environment_params = with_frames(info)
    entry = find_environment(task)
    # With no start time to tell them by, only parameters keep two settings of one seed apart.
    identity = draft.identity or sorted(info.params.items()) or None
    info.key = run_key(label, entry[0].name if entry else task, info.seed, identity)
    return info

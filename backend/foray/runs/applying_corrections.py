"""Applying corrections to a run's description, and to a stored run."""

import re
from typing import Any

from sqlalchemy.orm import Session

from foray.catalog.registry import find_environment
from foray.catalog.tasks import canonical_environment, protocol_of, task_facts, task_name
from foray.errors import Conflict
from foray.records import RunInfo
from foray.runs.corrections import Corrections
from foray.runs.tables import Run
from foray.series import read
from foray.text.values import read_value
from foray.validation import parse

_TASK = re.compile(r"([^(]+)\((\w+=[^,=]+(?:, ?\w+=[^,=]+)*)\)")
_CORRECTION_OF = {
    "label": "label",
    "line": "label",
    "algorithm": "algorithm",
    "environment": "environment",
    "environment_params": "environment",
    "seed": "seed",
    "already_means": "points",
    "frames_per_step": "frames_per_step",
    "params": "params",
}
"""The columns that can change, each with the correction that changes it."""


def family_of(task: str | None) -> str | None:
    """Such as ``atari``. None for an environment that the catalogue does not hold."""
    found = find_environment(split_task(task or "")[0])
    return found[0].family if found else None


def split_task(task: str) -> tuple[str, dict[str, Any]]:
    """``DeepSea(size=20)``, as Foray names tasks, is an environment with its parameters."""
    named = _TASK.fullmatch(task)
    if not (named and find_environment(named[1])):
        return task, {}
    pairs = (pair.strip().split("=") for pair in named[2].split(","))
    return named[1], {name: read_value(text) for name, text in pairs}


def task_of(info: RunInfo) -> str:
    return task_name(*canonical_environment(info.environment, info.environment_params))


def corrected(info: RunInfo, given: Corrections) -> RunInfo:
    """A copy of `info` with the corrections made."""
    new = info.model_copy()
    if given.label:
        label = given.label.replace("{label}", info.label)
        new.label = parse(Corrections, {"label": label}).label or info.label
        # That its runs are one agent's seeds was said of the old label.
        new.line = info.line if new.label == info.label else None
    new.algorithm = given.algorithm or info.algorithm
    if given.environment and given.environment != task_of(info):
        new.environment, params = split_task(given.environment)
        # How the game was played stays known, but for what the new name says of it.
        _, implied = canonical_environment(new.environment, {})
        protocol = protocol_of(new.environment, info.environment_params)
        new.environment_params = {k: v for k, v in protocol.items() if k not in implied} | params
        if family_of(info.environment) not in (None, family_of(new.environment)):
            new.frames_per_step = None
    for name in {"seed", "frames_per_step"} & given.model_fields_set:
        setattr(new, name, getattr(given, name))
    if (new.environment, new.frames_per_step) != (info.environment, info.frames_per_step):
        new.environment_params = with_frames(new)
    if given.points:
        new.already_means = given.points == "means"
    if given.params:
        removed = {name for name, value in given.params.items() if value is None}
        params = {k: v for k, v in (info.params | given.params).items() if k not in removed}
        new.params = parse(Corrections, {"params": params}).params or {}
    return new


def with_frames(info: RunInfo) -> dict[str, Any]:
    """The environment's parameters, with the run's frames per step where the protocol has them."""
    params = {k: v for k, v in info.environment_params.items() if k != "frames_per_step"}
    frames = {"frames_per_step": info.frames_per_step} if info.frames_per_step else {}
    return params | protocol_of(info.environment, frames)


def changes_to(run: Run, given: Corrections) -> dict[str, Any]:
    """The columns that the corrections would change, with the task and optimum that follow."""
    info = corrected(RunInfo.model_validate(run, from_attributes=True), given)
    if (info.environment, info.environment_params) != (run.environment, run.environment_params):
        info.environment, info.environment_params = canonical_environment(
            info.environment, info.environment_params
        )
    changes = {n: getattr(info, n) for n in _CORRECTION_OF if getattr(info, n) != getattr(run, n)}
    if "trained" in (run.source, run.origin) and (fixed := changes.keys() - {"label", "line"}):
        raise Conflict(
            f"Foray trained run {run.id} and knows how, so only its label can be corrected",
            field=_CORRECTION_OF[max(fixed)],
        )
    if changes.keys() & {"environment", "environment_params"}:
        facts = task_facts(info.environment, info.environment_params)
        changes |= {"task": task_of(info), "optimum": facts.optimum if facts else None}
    return changes


def correct_run(session: Session, run: Run, given: Corrections) -> None:
    """The caller holds the run's row lock."""
    changes = changes_to(run, given)
    for name, value in changes.items():
        setattr(run, name, value)
    if "already_means" in changes:
        run.episodes, _, run.score = read.summarise(session, run.id, run.already_means)

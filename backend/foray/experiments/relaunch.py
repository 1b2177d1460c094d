"""The launch that would repeat an old run or experiment."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.catalog.resolve import load_agent, load_task, resolve_agent, resolve_task
from foray.errors import Conflict
from foray.experiments.additions import like_stored, stored_cells
from foray.experiments.planning import AgentOnTask, plan_settings
from foray.experiments.schemas import Addition, EnvironmentRequest, Launch
from foray.experiments.service import get_experiment
from foray.experiments.tables import LaunchRecord
from foray.runs.service import get_run
from foray.scheduling.placement import default_queue


def repeat_run(session: Session, run_id: int) -> Launch:
    """Names only the parameters that differ from what the preset gives today."""
    run = get_run(session, run_id)
    if run.source != "trained":
        raise Conflict(f"run {run_id} was {run.source}, so Foray cannot train it again")
    task = load_task(run.environment, run.environment_params)
    rules = task.params.model_dump(mode="json")
    own = load_agent(run.algorithm, run.params).params.model_dump(mode="json")
    usual = resolve_agent(run.algorithm, task, run.preset)
    defaults = resolve_task(run.environment).params
    agent = {
        "algorithm": run.algorithm,
        "label": run.label,
        "preset": run.preset,
        "params": _changed(own, usual.params.model_dump(mode="json")),
        "device": (device := run.requested_device or "auto"),
        "queue": None if run.queue == default_queue(usual.entry, device) else run.queue,
    }
    params = _changed(rules, defaults.model_dump(mode="json"))
    if resolve_task(run.environment, params).params.model_dump(mode="json") != rules:
        params = rules
    return Launch.model_validate(
        {
            "agents": [agent],
            "environments": [{"name": run.environment, "params": params}],
            "seeds": [run.seed],
            "tags": run.tags,
            **run.budget.model_dump(),
        }
    )


def repeat_experiment(session: Session, experiment_id: int) -> Launch:
    """Its first launch, with the agents, environments and seeds that were added later."""
    experiment = get_experiment(session, experiment_id)
    requests = session.scalars(
        select(LaunchRecord.request)
        .where(LaunchRecord.experiment_id == experiment_id)
        .order_by(LaunchRecord.id)
    ).all()
    if not requests:
        raise Conflict(f"experiment {experiment_id} has no runs that were launched here")
    launch = Launch.model_validate(
        {**requests[0], "name": experiment.name, "study": None, "size": None}
    )
    launch.seeds = launch.seeds or [0]
    additions = [Addition.model_validate(request) for request in requests[1:]]
    for addition in additions:
        launch.agents += [agent for agent in addition.agents if agent not in launch.agents]
        launch.seeds = list(dict.fromkeys(launch.seeds + addition.seeds))
        launch.tuning = launch.tuning or addition.tuning
    if any(addition.environments for addition in additions):
        stored = [cell for cell, _ in stored_cells(session, experiment_id)]
        launch.environments = _with_added(launch.environments, additions, stored)
    return launch


def _with_added(
    first: list[EnvironmentRequest], additions: list[Addition], stored: list[AgentOnTask]
) -> list[EnvironmentRequest]:
    """An added game took its protocol and budget from the stored runs, so they are written out."""
    environments = list(first)
    seen = {setting.identity for setting in plan_settings(first, None)}
    for addition in additions:
        for given in addition.environments:
            request = like_stored(given, addition, stored)
            if addition.budget and not request.budget:
                request = request.model_copy(update=addition.budget.model_dump())
            if new := {setting.identity for setting in plan_settings([request], None)} - seen:
                environments.append(request)
                seen |= new
    return environments


def _changed(values: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != usual.get(name)}

"""What users do to runs: cancel, resume and delete. Each takes runs whose rows are locked."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from foray.catalog.resolve import load_agent, load_task
from foray.errors import Conflict
from foray.infra.db import now
from foray.records import Budget
from foray.runs.tables import UNFINISHED, Run


def cancel(session: Session, runs: Sequence[Run]) -> list[Run]:
    """Cancel those that have not ended, and return them."""
    unfinished = [run for run in runs if run.status in UNFINISHED]
    for run in unfinished:
        if run.status == "running" and run.source == "trained":
            run.cancel_requested = True
        else:
            run.status, run.finished_at = "cancelled", now(session)
    return unfinished


def why_not_resume(run: Run, budget: Budget | None) -> str | None:
    if run.source != "trained":
        return f"it was {run.source}, not trained here"
    if run.status in UNFINISHED:
        return f"it is still {run.status}"
    if run.status == "succeeded" and budget is None:
        return "it has spent its budget. Give a larger one to train for longer"
    if budget and budget.share_used(run.step, run.episodes) == 1:
        return f"it is past that budget, at {run.step:,} steps and {run.episodes:,} episodes"
    return None


def resume(session: Session, runs: Sequence[Run], budget: Budget | None = None) -> None:
    for run in runs:
        if reason := why_not_resume(run, budget):
            raise Conflict(f"run {run.id} cannot be resumed: {reason}")
        if budget:
            run.budget_steps, run.budget_episodes = budget.steps, budget.episodes
            run.memory_bytes = _memory_needed(run)
        run.status, run.error, run.finished_at, run.cancel_requested = "queued", None, None, False
        # A demo run that someone has asked for is theirs, and no longer gives way.
        run.crashes, run.obstacle, run.priority = 0, None, max(run.priority, 0)


def _memory_needed(run: Run) -> int:
    task = load_task(run.environment, run.environment_params)
    agent = load_agent(run.algorithm, run.params)
    return agent.entry.memory(agent.params, task.facts, run.budget)


def delete(session: Session, runs: Sequence[Run]) -> None:
    """Hide the runs and fence their writers. Rows and files go later, in short batches."""
    for run in runs:
        run.hidden = run.deleted = True
        run.attempt += 1

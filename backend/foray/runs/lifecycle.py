"""What users do to runs: cancel and resume. Each takes runs whose rows are locked."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from foray.catalog.resolve import load_agent, load_task
from foray.errors import Conflict
from foray.infra.db import now
from foray.records import Budget, Note
from foray.runs.schemas import RunResumption
from foray.runs.tables import UNFINISHED, Run
from foray.text.wording import listed

TRIAL_LOST = Note(code="trial_lost", message="Its trial lost, because this run failed")
"""Marks a failed run that its search has counted, and that therefore cannot be resumed."""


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
    if run.trial is not None:
        stands = run.status == "succeeded" or TRIAL_LOST.model_dump() in run.warnings
        return "it is a trial, and its result stands" if stands else None
    if run.status == "succeeded" and budget is None:
        return "it has spent its budget. Give a larger one to train for longer"
    if budget and budget.share_used(run.step, run.episodes) == 1:
        return f"it is past that budget, at {run.step:,} steps and {run.episodes:,} episodes"
    return None


def resume_run(run: Run, request: RunResumption) -> None:
    reason = why_not_resume(run, request.budget)
    if not reason and request.budget and _is_smaller(request.budget, run.budget):
        reason = f"its own budget, {_in_words(run.budget)}, is larger. Resume it with no new budget"
    if reason:
        raise Conflict(f"run {run.id} cannot be resumed: {reason}")
    resume([run], request)


def resume(runs: Sequence[Run], request: RunResumption) -> None:
    """Queue runs that can be resumed. Each gets the larger of its own budget and the new one."""
    budgets = [_larger(run, request.budget) for run in runs]
    if (emptied := [run.id for run in runs if run.replay_dropped]) and not request.refill_replay:
        whose = f"run {emptied[0]}" if len(emptied) == 1 else f"each of runs {listed(emptied)}"
        raise Conflict(
            f"the replay of {whose} was dropped to save disk space. Learning would pause for a "
            "new warm-up while it refills, so the result would differ from an unbroken run's. "
            "Confirm to go on all the same, or launch again with the larger budget",
            field="refill_replay",
        )
    for run, budget in zip(runs, budgets, strict=True):
        if budget != run.budget:
            run.budget_steps, run.budget_episodes = budget.steps, budget.episodes
            run.memory_bytes = _memory_needed(run)
        run.status, run.error, run.finished_at, run.cancel_requested = "queued", None, None, False
        # A demo run that someone has asked for is theirs, and no longer gives way.
        run.crashes, run.obstacle, run.priority = 0, None, max(run.priority, 0)
        run.replay_bytes, run.replay_dropped = None, False


def _larger(run: Run, new: Budget | None) -> Budget:
    own = run.budget
    if new is None or run.trial is not None or _is_smaller(new, own):
        return own
    same_unit = bool(new.steps) == bool(own.steps)
    spent = run.status == "succeeded" or own.share_used(run.step, run.episodes) == 1
    if not (same_unit or spent):
        raise Conflict(
            f"run {run.id} has not spent its budget of {_in_words(own)}, and {_in_words(new)} "
            "might cut it short. Give the new budget in that unit, or let the run finish first"
        )
    return new


def _is_smaller(new: Budget, own: Budget) -> bool:
    """False where their units differ."""
    pairs = (new.steps, own.steps), (new.episodes, own.episodes)
    return any(a and b and a < b for a, b in pairs)


def _in_words(budget: Budget) -> str:
    return f"{budget.steps:,} steps" if budget.steps else f"{budget.episodes:,} episodes"


def _memory_needed(run: Run) -> int:
    task = load_task(run.environment, run.environment_params)
    agent = load_agent(run.algorithm, run.params)
    return agent.entry.memory(agent.params, task.facts, run.budget)

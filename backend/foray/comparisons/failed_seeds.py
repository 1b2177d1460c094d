"""What a seed that stopped before the horizon does to its line. `seeds` finds which have failed."""

from foray.comparisons.groups import Group
from foray.comparisons.queries import Failed
from foray.comparisons.seeds import named
from foray.comparisons.tasks import Task
from foray.records import Note
from foray.runs.tables import UNFINISHED, Run

NEARLY_ALL = 0.9
"""A run that ends under this share of its budget, or of `until`, sets no horizon."""
_CHOICES = {
    "last": "Each holds its last value to the horizon (failed=last)",
    "floor": "Each counts with the task's floor from there on (failed=floor)",
    "drop": "They are left out (failed=drop), which flatters the agent",
}


def count_failed_seeds(task: Task, group: Group, short: list[Run], failed: Failed | None) -> None:
    """`short` are the runs that end before the horizon, and `failed` is the user's choice."""
    broken = [run for run in short if run in group.failed]
    abandoned = [run for run in short if run not in broken and is_abandoned(run)]
    group.failed = broken + abandoned
    for code, runs, what in (
        ("failed_seeds", broken, "diverged or failed before the horizon"),
        ("abandoned_seeds", abandoned, "stopped far short of their budget, before the horizon"),
    ):
        if runs:
            said = f"{len(runs)} of {group.seeds} seeds {what} ({named(runs)})"
            _count_broken(task, group, runs, failed, Note(code=code, message=said))


def is_abandoned(run: Run) -> bool:
    spent = run.budget.share_used(run.step, run.episodes)
    return run.status not in UNFINISHED and spent is not None and spent < NEARLY_ALL


def _count_broken(
    task: Task, group: Group, runs: list[Run], failed: Failed | None, said: Note
) -> None:
    floors = {run.id: task.references_by_task[run.task].floor for run in runs}
    if failed is None:
        advice = "Train them again, or choose failed=last, floor or drop"
        group.refuse(said.code, f"no figures: {said.message}. {advice}")
    elif failed == "last" and any(run in group.without_points for run in runs):
        advice = "Not all have a last value, so choose failed=floor or drop"
        group.refuse(said.code, f"no figures: {said.message}. {advice}")
    elif failed == "floor" and None in floors.values():
        group.refuse(
            "floor_needed", f"no figures: {said.message}, and the floor is unknown. Give floor"
        )
    else:
        group.note("failed_choice", f"{said.message}. {_CHOICES[failed]}")
        if failed == "drop":
            group.runs = [run for run in group.runs if run not in runs]
        else:
            group.held |= floors if failed == "floor" else dict.fromkeys(floors)

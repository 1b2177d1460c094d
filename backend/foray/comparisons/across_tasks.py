"""Which setting of a grid is best on all tasks together."""

from collections import defaultdict
from statistics import fmean

from foray.comparisons.compared_runs import ComparedRuns
from foray.comparisons.groups import Group
from foray.comparisons.outcomes import Outcomes


def _results(outcomes: Outcomes, compared: ComparedRuns) -> dict[Group, float]:
    """What `best_by` ranks each group by, if it has that figure."""
    found = {
        outcome.group: outcome.mean_return if compared.best_by == "area" else outcome.score
        for outcome in outcomes.values()
    }
    return {group: estimate.value for group, estimate in found.items() if estimate}


def scaled_results(outcomes: Outcomes, compared: ComparedRuns) -> dict[Group, float]:
    """In units of its task's span from random play to the optimum or human score.

    Where that is unknown, the unit is the farthest that any line lies from the task's floor.
    """
    results = _results(outcomes, compared)
    scaled: dict[Group, float] = {}
    for task in compared.tasks:
        own = {group: results[group] for group in task.groups if group in results}
        farthest = max((abs(value - task.floor) for value in own.values()), default=0)
        zero, one = task.references.scale or (task.floor, task.floor + (farthest or 1))
        scaled |= {group: (value - zero) / abs(one - zero) for group, value in own.items()}
    return scaled


def best_across(
    groups: list[Group], scaled: dict[Group, float], compared: ComparedRuns
) -> list[Group]:
    """The groups of the best setting. One that lacks a task, or has a failed seed, loses."""

    def merit(setting: list[Group]) -> tuple[float, ...]:
        values = [scaled[group] for group in setting if group in scaled]
        return (
            sum(bool(group.runs or group.failed) for group in setting),
            not any(group.failed for group in setting),
            len(values),
            sum(group.stop or 0 for group in setting),
            fmean(values or [0]) * (-1 if compared.goal == "min" else 1),
        )

    settings = defaultdict(list)
    for group in groups:
        settings[group.label].append(group)
    return max(settings.values(), key=merit)

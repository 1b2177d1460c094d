"""Figures across tasks, for which all labels are held to the same set of tasks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foray.analysis import aggregates
from foray.analysis.intervals import Sample, percentile_interval
from foray.comparisons.compared_runs import ComparedRuns
from foray.comparisons.outcomes import Outcomes, auppr_draws, estimate, why_no_auppr
from foray.comparisons.schemas import Aggregate, Estimate
from foray.records import Floats, Note
from foray.text.wording import listed


@dataclass
class SharedTasks:
    """The labels that can be compared across tasks, and the tasks that they share."""

    compared: ComparedRuns
    outcomes: Outcomes
    baseline: str | None

    def __post_init__(self) -> None:
        self.played: dict[str, set[str]] = {}
        for task, label in self.outcomes:
            self.played.setdefault(label, set()).add(task)
        shared: set[str] | None = None
        joined = set()
        # A label that shares no task with the others would otherwise leave nothing to aggregate.
        for label in sorted(self.played, key=self._precedence):
            if common := self.played[label] if shared is None else shared & self.played[label]:
                shared = common
                joined.add(label)
        self.labels = [label for label in self.compared.labels if label in joined]
        self.tasks = [task.name for task in self.compared.tasks if task.name in (shared or ())]
        self.auppr_tasks = [task for task in self.tasks if self._has_auppr(task)]
        self.normalised_tasks = [
            task
            for task in self.tasks
            if all(self.outcomes[task, label].normalised is not None for label in self.labels)
        ]

    def _precedence(self, label: str) -> tuple[bool, int, str]:
        return label != self.baseline, -len(self.played[label]), label

    def _has_auppr(self, task: str) -> bool:
        baseline = self.outcomes.get((task, self.baseline or ""))
        return baseline is not None and not any(
            why_no_auppr(self.outcomes[task, label], baseline, self.compared.goal)
            for label in self.labels
        )

    def warnings(self) -> Iterator[Note]:
        everywhere = [task.name for task in self.compared.tasks if task.horizon is not None]
        if len(everywhere) < 2:
            return
        gaps = [
            (everywhere, self.tasks, "Figures across tasks leave out {}, which some agents lack"),
            (self.tasks, self.auppr_tasks, "AuPPr across tasks leaves out {}, where it is null"),
            (self.tasks, self.normalised_tasks, "Normalised scores are unknown on {}"),
        ]
        for before, after, message in gaps:
            if (left_out := [task for task in before if task not in after]) and after:
                yield Note(code="tasks_left_out", message=message.format(listed(left_out, 15)))
        if apart := [label for label in self.played if label not in self.labels]:
            message = f"Figures across tasks leave out {listed(apart)}, for want of a shared task"
            yield Note(code="labels_left_out", message=message)

    def normalised(self, label: str, points: slice | int = -1) -> list[Sample]:
        found = (self.outcomes[task, label] for task in self.normalised_tasks)
        return [it.sample(it.normalised[:, points]) for it in found if it.normalised is not None]

    def auppr(self, label: str) -> tuple[Floats, list[Sample]]:
        """[tasks, 1 + resamples, positions], and the samples behind it."""
        pairs = [
            auppr_draws(self.outcomes[task, label], self.outcomes[task, self.baseline or ""])
            for task in self.auppr_tasks
        ]
        return np.array([draws for draws, _ in pairs]), [s for _, both in pairs for s in both]


def make_aggregates(common: SharedTasks) -> list[Aggregate]:
    return [_aggregate(common, label) for label in common.labels]


def _aggregate(common: SharedTasks, label: str) -> Aggregate:
    out = Aggregate(
        label=label,
        tasks=common.tasks,
        auppr_tasks=common.auppr_tasks,
        normalised_tasks=common.normalised_tasks,
    )
    if common.auppr_tasks:
        draws, samples = common.auppr(label)
        out.auppr_mean = _estimate(draws.mean(axis=0), samples)
        out.auppr_median = _estimate(np.median(draws, axis=0), samples)
        if draws[:, 0].all():
            out.auppr_geometric_mean = _estimate(np.exp(np.log(draws).mean(axis=0)), samples)
        else:
            out.notes.append(Note(code="zero_auppr", message="no geometric mean: an AuPPr is 0"))
    else:
        out.notes.append(Note(code="no_auppr", message="no shared task has an AuPPr for all"))
    if samples := common.normalised(label):
        out.iqm = _estimate(aggregates.interquartile_mean(samples), samples)
        out.median = _estimate(aggregates.median(samples), samples)
        out.mean = _estimate(aggregates.mean(samples), samples)
        out.optimality_gap = _estimate(aggregates.optimality_gap(samples), samples)
    else:
        message = "no shared task has normalised scores, which need random and human levels"
        out.notes.append(Note(code="no_reference", message=message))
    if common.baseline in common.labels:
        ours, theirs = _rankable(common, label), _rankable(common, common.baseline)
        if all(np.isfinite(sample.values).all() for sample in (*ours, *theirs)):
            chance = aggregates.probability_of_improvement(ours, theirs)
            out.probability_of_improvement = _estimate(chance, [*ours, *theirs])
        else:
            out.notes.append(Note(code="not_finite", message="a score is NaN or infinite"))
    return out


def _rankable(common: SharedTasks, label: str) -> list[Sample]:
    """Scores for which more is better. Ranks within a task need no normalising."""
    sign = 1 if common.compared.goal == "max" else -1
    found = (common.outcomes[task, label] for task in common.tasks)
    return common.normalised(label) or [it.sample(sign * it.scores[:, -1]) for it in found]


def _estimate(draws: Floats, samples: list[Sample]) -> Estimate | None:
    return estimate(percentile_interval(draws, *samples))

"""Figures across tasks, for which all labels are held to the same set of tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from foray.analysis import aggregates
from foray.analysis.bootstrap import Sample, percentile_interval, student_interval
from foray.analysis.intervals import Interval, improvement_interval
from foray.comparisons import ratios
from foray.comparisons.compared_runs import ComparedRuns
from foray.comparisons.estimates import estimate
from foray.comparisons.groups import Group
from foray.comparisons.notes import gathered
from foray.comparisons.outcomes import Outcome, Outcomes
from foray.comparisons.schemas import Aggregate, Estimate
from foray.records import Floats, Note
from foray.text.wording import listed, plural

_NOT_FINITE = Note(code="not_finite", message="a score is NaN or infinite")


class SharedTasks:
    """The largest set of tasks that the baseline shares with another label, and who has them all.

    Whether a task counts for a figure depends on the baseline alone. So a label that lacks a figure
    on one of them has no aggregate, and changes nobody else's.
    """

    def __init__(self, compared: ComparedRuns, outcomes: Outcomes, baseline: str | None) -> None:
        self.compared, self.outcomes, self.baseline = compared, outcomes, baseline
        # A line whose seeds failed has played the task. Dropping the task would flatter it.
        self.played: dict[str, dict[str, Group]] = defaultdict(dict)
        for group in compared.groups:
            if group.runs or group.failed:
                self.played[group.label][group.task] = group
        shared = self._largest_shared()
        self.tasks = [task.name for task in compared.tasks if task.name in shared]
        self.labels = [it for it in compared.labels if shared and shared <= self.played[it].keys()]
        self.auppr_tasks = self._where(lambda base: not ratios.why_no_auppr(base, compared))
        self.score_ratio_tasks = self._where(
            lambda base: (
                bool(base.score and base.score.value > 0)
                and not ratios.why_no_ratios(base, compared)
            )
        )
        self.normalised_tasks = [
            task.name for task in compared.tasks if task.name in shared and task.references.scale
        ]

    def _largest_shared(self) -> set[str]:
        """Finished lines decide, if any two share a task. Of equal sets, the older label's."""
        own = self.played[self.baseline or ""]
        rivals = [
            groups for label, groups in self.played.items() if groups and label != self.baseline
        ]
        rivals.sort(key=lambda groups: min(group.selected[0].id for group in groups.values()))

        def finished(groups: dict[str, Group]) -> set[str]:
            return {task for task, group in groups.items() if not group.training}

        options = (
            [finished(own) & finished(groups) for groups in rivals],
            [own.keys() & groups.keys() for groups in rivals],
            [finished(own) or set(own)],
        )
        return next((max(sets, key=len) for sets in options if any(sets)), set())

    def _where(self, has_figure: Callable[[Outcome], bool]) -> list[str]:
        bases = {task: self.outcomes.get((task, self.baseline or "")) for task in self.tasks}
        return [task for task, base in bases.items() if base is None or has_figure(base)]

    def warnings(self) -> Iterator[Note]:
        everywhere = [task.name for task in self.compared.tasks if task.horizon is not None]
        if len(everywhere) < 2:
            return
        gaps = [
            (
                everywhere,
                self.tasks,
                "Figures across tasks",
                "the baseline and its rivals do not share",
            ),
            (self.tasks, self.auppr_tasks, "AuPPr across tasks", "the baseline has no AuPPr on"),
            (self.tasks, self.normalised_tasks, "Normalised scores", "have no known levels"),
        ]
        sentences = [
            f"{what}: {plural(len(out), 'task')} left out, which {why} ({listed(out, 15)})"
            for before, after, what, why in gaps
            if (out := [task for task in before if task not in after]) and after
        ]
        if sentences:
            yield Note(code="tasks_left_out", message=". ".join(sentences))
        if apart := [
            it for it in self.compared.labels if self.played[it] and it not in self.labels
        ]:
            lacks = (f"{label} lacks {listed(self.lacking(label), 3)}" for label in apart)
            message = f"No figures across tasks for an agent that lacks some: {listed(lacks)}"
            yield Note(code="labels_left_out", message=message)

    def lacking(self, label: str) -> list[str]:
        return [task for task in self.tasks if task not in self.played[label]]

    def objections(
        self, label: str, why_not: Callable[[Outcome], Note | None], tasks: Sequence[str]
    ) -> list[Note]:
        """What stands in the way of a figure across these tasks."""
        found = []
        for task in tasks:
            outcome, group = self.outcomes.get((task, label)), self.played[label][task]
            if reason := why_not(outcome) if outcome else group.refusal or group.notes[-1]:
                found.append((task, reason))
        return gathered(found)

    def why_none(self, label: str) -> list[Note]:
        return self.objections(
            label, lambda it: ratios.why_incomparable(it, self.compared), self.tasks
        )

    def why_no_auppr(self, label: str) -> list[Note]:
        if not self.auppr_tasks:
            return [Note(code="no_auppr", message="the baseline has an AuPPr on no shared task")]
        return self.objections(
            label, lambda it: ratios.why_no_auppr(it, self.compared), self.auppr_tasks
        )

    def normalised(self, label: str, points: slice | int = -1) -> list[Sample]:
        """Empty unless the label has normalised scores on all of `normalised_tasks`."""
        found = [self.outcomes[task, label] for task in self.normalised_tasks]
        samples = [it.sample(it.normalised[:, points]) for it in found if it.normalised is not None]
        return samples if len(samples) == len(found) else []

    def pairs(self, label: str, tasks: Sequence[str]) -> list[tuple[Outcome, Outcome]]:
        """The label's outcome on each task, with the baseline's."""
        found = (self.outcomes[task, label] for task in tasks)
        return [(ours, ours.baseline) for ours in found if ours.baseline]

    def auppr(self, label: str) -> ratios.Draws:
        """[tasks, 1 + resamples, positions], and the samples behind it."""
        return _stacked([ratios.auppr_draws(*pair) for pair in self.pairs(label, self.auppr_tasks)])

    def interval(
        self, draws: Floats, samples: Sequence[Sample], least: float = -np.inf
    ) -> Interval:
        method = (
            percentile_interval
            if self.compared.query.interval == "percentile"
            else student_interval
        )
        value, low, high = method(draws, samples)
        return Interval(value, np.maximum(low, least), high)


def _stacked(by_task: Sequence[ratios.Draws]) -> ratios.Draws:
    return np.array([draws for draws, _ in by_task]), [s for _, both in by_task for s in both]


def make_aggregates(shared: SharedTasks) -> list[Aggregate]:
    return [_aggregate(shared, label) for label in shared.labels]


def _aggregate(shared: SharedTasks, label: str) -> Aggregate:
    groups = [
        shared.played[side][task]
        for side in (label, shared.baseline or label)
        for task in shared.tasks
    ]
    out = Aggregate(
        label=label,
        tasks=shared.tasks,
        auppr_tasks=shared.auppr_tasks,
        score_ratio_tasks=shared.score_ratio_tasks,
        normalised_tasks=shared.normalised_tasks,
        provisional=any(group.provisional for group in groups),
        notes=shared.why_none(label),
    )
    if not out.notes:
        for add in (_add_auppr, _add_score_ratio, _add_normalised, _add_improvement):
            out.notes += [note for note in add(out, shared) if note not in out.notes]
    return out


def _add_auppr(out: Aggregate, shared: SharedTasks) -> list[Note]:
    if notes := shared.why_no_auppr(out.label):
        return notes
    draws, samples = shared.auppr(out.label)
    out.auppr_mean = estimate(shared.interval(draws.mean(axis=0), samples, least=0))
    out.auppr_median = estimate(shared.interval(np.median(draws, axis=0), samples, least=0))
    if not draws[:, 0].all():
        return [Note(code="zero_auppr", message="no geometric mean: an AuPPr is 0")]
    logarithm = shared.interval(np.log(draws).mean(axis=0), samples)
    out.auppr_geometric_mean = estimate(Interval(*map(np.exp, logarithm)))
    return []


def _add_score_ratio(out: Aggregate, shared: SharedTasks) -> list[Note]:
    tasks = shared.score_ratio_tasks
    notes = shared.objections(
        out.label, lambda it: ratios.why_no_ratios(it, shared.compared), tasks
    )
    if notes or not tasks:
        return notes
    # A negative score has no ratio of its own, but it still ranks below the others.
    draws, samples = _stacked(
        [ratios.score_ratio_draws(*p) for p in shared.pairs(out.label, tasks)]
    )
    if (median := np.median(draws, axis=0))[0] < 0:
        return [
            Note(code="negative_score", message="no median score ratio: most scores are negative")
        ]
    out.score_ratio_median = estimate(shared.interval(median, samples, least=0))
    return []


def _add_normalised(out: Aggregate, shared: SharedTasks) -> list[Note]:
    if not shared.normalised_tasks:
        message = "no shared task has normalised scores, which need random and human levels"
        return [Note(code="no_reference", message=message)]
    if not (samples := shared.normalised(out.label)):
        return [_NOT_FINITE]
    out.iqm = estimate(shared.interval(aggregates.interquartile_mean(samples), samples))
    out.median = estimate(shared.interval(aggregates.median(samples), samples))
    out.mean = estimate(shared.interval(aggregates.mean(samples), samples))
    out.optimality_gap = estimate(
        shared.interval(aggregates.optimality_gap(samples), samples, least=0)
    )
    gap = out.optimality_gap
    if gap and gap.high == 0 and shared.compared.query.interval == "t":
        # No run fell short, which leaves the bootstrap nothing to say of how far the next might.
        out.optimality_gap = Estimate(value=0)
    return []


def _add_improvement(out: Aggregate, shared: SharedTasks) -> list[Note]:
    compared, tasks = shared.compared, shared.normalised_tasks or shared.tasks
    if notes := shared.objections(out.label, lambda it: ratios.why_no_ratios(it, compared), tasks):
        return notes
    if not (compared.goal or shared.normalised_tasks):
        return [compared.goal_needed]

    def rankable(side: Outcome) -> Sample:
        """Scores for which more is better. Ranks within a task need no normalising."""
        signed = side.scores if compared.goal == "max" else -side.scores
        return side.sample((signed if side.normalised is None else side.normalised)[:, -1])

    pairs = shared.pairs(out.label, tasks)
    ours, theirs = ([rankable(pair[side]) for pair in pairs] for side in (0, 1))
    if not all(np.isfinite(sample.values).all() for sample in (*ours, *theirs)):
        return [_NOT_FINITE]
    if compared.query.interval == "percentile":
        chance = aggregates.probability_of_improvement(ours, theirs)
        interval = percentile_interval(chance, [*ours, *theirs])
    else:
        once = ([replace(it, counts=it.counts[:1]) for it in side] for side in (ours, theirs))
        (value,) = aggregates.probability_of_improvement(*once)
        interval = improvement_interval(value, [*map(len, ours)], [*map(len, theirs)])
        if out.label == shared.baseline:
            # Against itself, there is no doubt.
            interval = Interval(value, value + 0 * interval.low, value + 0 * interval.high)
    out.probability_of_improvement = estimate(interval)
    return []

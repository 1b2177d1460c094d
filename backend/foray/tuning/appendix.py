"""The table that a paper's appendix needs: spaces, budgets, seeds and chosen values."""

from typing import Any

from foray.comparisons.schemas import Column, Table
from foray.experiments.schemas import Tuning
from foray.records import Budget
from foray.series.queries import TIMES_TO_SOLVE
from foray.text.values import spell
from foray.text.wording import listed, plural
from foray.tuning.schemas import TuningReport

_HEADINGS = "Agent", "Parameter", "Searched", "Chosen"
_SAMPLERS = {"tpe": "TPE", "random": "random search"}


def appendix_table(report: TuningReport) -> Table:
    rows: list[list[Any]] = []
    for agent in report.agents:
        chosen = {name: spell(value) for name, value in (agent.chosen or {}).items()}
        rows += [
            [agent.title, name, space_in_words(values), chosen.get(name)]
            for name, values in agent.space.items()
        ]
        rows += [[agent.title, name, "fixed", spell(v)] for name, v in agent.fixed.items()]
    return Table(
        title="Hyperparameter search",
        basis=_basis(report, report.tuning) if report.tuning else "Nothing was tuned.",
        columns=[Column(name=name) for name in _HEADINGS],
        rows=rows,
        notes=_notes(report, report.tuning) if report.tuning else [],
    )


def space_in_words(values: Any) -> str:
    if isinstance(values, list):
        return ", ".join(map(spell, values))
    ends = " to ".join(f"{values[end]:,.15g}" for end in ("low", "high"))
    return f"{ends}, log scale" if values.get("log") else ends


def objective_in_words(tuning: Tuning) -> str:
    names = {"area": "mean return over training", "score": "final score"}
    return names.get(tuning.objective, f"final {tuning.objective}")


def _basis(report: TuningReport, tuning: Tuning) -> str:
    reported = sorted({seed for agent in report.agents for seed in agent.seeds})
    return (
        f"Each tuned agent had {plural(tuning.trials, 'trial')} of {_SAMPLERS[tuning.sampler]}"
        f"{' on each task' * tuning.per_task}, starting from its preset, on "
        f"{_seeds(tuning.seeds)}. Results are reported on {_seeds(reported)}."
    )


def _notes(report: TuningReport, tuning: Tuning) -> list[str]:
    by_budgets: dict[str, list[str]] = {}
    for agent in report.agents:
        said = "; ".join(f"{task} for {_budget(budget)}" for task, budget in agent.budgets.items())
        by_budgets.setdefault(said, []).append(agent.label)
    notes = [
        f"A trial of {listed(labels)} ran on {said}."
        if len(by_budgets) > 1
        else f"A trial ran on {said}."
        for said, labels in by_budgets.items()
    ]
    scales = "; ".join(
        f"{task} from {scale.zero:.4g} to {scale.one:.4g}"
        + " (set by the presets)" * (scale.source == "presets")
        for task, scale in report.levels.items()
    )
    where = " on its task" if tuning.per_task else ", averaged over tasks"
    notes.append(
        f"The winner has the {'highest' if tuning.direction == 'max' else 'lowest'} "
        f"{objective_in_words(tuning)}{where}. "
        "Results are scaled to 0 and 1"
        f"{': ' * bool(scales)}{scales}. The sampler's seed was {tuning.sampler_seed}."
    )
    if any(scale.bounded for scale in report.levels.values()):
        notes.append(
            "A scaled result x above 1 counts as 2 - 1/x, and likewise below -1, so that one task "
            "cannot outweigh all others."
        )
    if tuning.metric in TIMES_TO_SOLVE:
        notes.append(
            "A run that never solved its task counts with the most that its budget could hold, so "
            "a trial's result may not be a measured time."
        )
    for agent in report.agents:
        if failed := sum(trial.status == "failed" for trial in agent.trials):
            notes.append(f"{plural(failed, 'trial')} of {agent.title} failed, and lost.")
        if agent.chosen is None:
            notes.append(f"The search of {agent.title} has no winner yet.")
    return notes


def _budget(budget: Budget) -> str:
    return plural(budget.steps, "step") if budget.steps else plural(budget.episodes or 0, "episode")


def _seeds(seeds: list[int]) -> str:
    if len(seeds) > 2 and seeds == [*range(seeds[0], seeds[0] + len(seeds))]:
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}" if seeds else "no seeds"

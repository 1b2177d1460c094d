"""A task's floor and reference returns: from the catalogue, or as the user gives them."""

from dataclasses import dataclass
from statistics import fmean
from typing import Self

from foray.catalog.references import ATARI_57, BDQN_PAPER
from foray.catalog.tasks import canonical_environment, task_facts
from foray.comparisons.queries import Selection
from foray.comparisons.schemas import Levels
from foray.errors import InvalidInput
from foray.runs.tables import Run
from foray.series.queries import RETURN
from foray.text.numbers import read_number

_IN_UNITS_OF_RETURN = (RETURN, "policy_value")
_LARGEST = 1e100


class PerTask:
    """An option given as a number for all tasks, or as ``TASK:NUMBER`` for one."""

    def __init__(self, field: str, entries: list[str], least: float = -_LARGEST) -> None:
        self.field = field
        self.values: dict[str, float] = {}
        for entry in filter(str.strip, entries):
            task, _, text = (part.strip() for part in entry.rpartition(":"))
            value = read_number(text)
            if value is None or not least <= value <= _LARGEST:
                raise InvalidInput(
                    f"{entry[:80]!r} must be a number from {least:g} to {_LARGEST:g}, such as 5000 "
                    "or 2.5M, alone or after a task and a colon",
                    field=field,
                )
            self.values[canonical_environment(task, {})[0].casefold() if task else ""] = value

    def get(self, *names: str) -> float | None:
        """The value for the first of a task's names that has one."""
        keys = (*(name.casefold() for name in names), "")
        return next((self.values[key] for key in keys if key in self.values), None)


@dataclass(frozen=True)
class Options:
    until: PerTask
    floor: PerTask
    random: PerTask
    human: PerTask
    catalogued: bool
    """Whether the catalogue's levels apply to the metric."""

    @classmethod
    def of(cls, query: Selection) -> Self:
        return cls(
            PerTask("until", query.until, least=1),
            PerTask("floor", query.floor),
            PerTask("random", query.random),
            PerTask("human", query.human),
            query.metric in _IN_UNITS_OF_RETURN,
        )


@dataclass(frozen=True)
class ReferenceScores:
    """What one run's results are measured against. None is unknown."""

    floor: float | None
    levels: Levels
    one: float | None
    """The score that normalises to 1. `levels.random` normalises to 0."""

    @classmethod
    def of(cls, run: Run, task: str, options: Options) -> Self:
        known = options.catalogued
        facts = task_facts(run.environment, run.environment_params) if known else None
        atari = ATARI_57.get(run.environment) if known else None
        paper = BDQN_PAPER.get(run.environment) if known else None
        names = run.task, task, run.environment
        human = options.human.get(*names)
        levels = Levels(
            human=_first(human, paper and paper.human, atari and atari.human),
            random=_first(
                options.random.get(*names), atari and atari.random, facts and facts.random_score
            ),
            ddqn_plus=paper and paper.ddqn_plus,
            optimal=run.optimum if known else None,
        )
        floor = _first(options.floor.get(*names), facts and facts.floor)
        return cls(floor, levels, _first(human, levels.optimal, atari and atari.human))

    @classmethod
    def mean(cls, references_by_task: list[Self]) -> Self:
        """Of runs on tasks that are pooled."""
        levels = {
            name: _mean([getattr(references.levels, name) for references in references_by_task])
            for name in Levels.model_fields
        }
        floor = _mean([references.floor for references in references_by_task])
        return cls(
            floor, Levels(**levels), _mean([references.one for references in references_by_task])
        )

    @property
    def scale(self) -> tuple[float, float] | None:
        """The scores that normalise to 0 and to 1."""
        zero = self.levels.random
        return None if zero is None or self.one is None or zero == self.one else (zero, self.one)


def _first(*values: object) -> float | None:
    return next((float(value) for value in values if isinstance(value, int | float)), None)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return None
    return known[0] if len(set(known)) == 1 else fmean(known)

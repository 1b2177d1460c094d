"""An experiment's searches, into an archive and out of one."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from foray.errors import Conflict
from foray.experiments.schemas import AgentRequest, Tuning
from foray.experiments.searches.levels import Scale
from foray.experiments.searches.planning import stored_searches
from foray.experiments.searches.spaces import Numbers, holds
from foray.experiments.searches.tables import Search, Trial
from foray.http.schemas import Count, Name, Notes, ParamValues, Phrase, Step
from foray.runs.schemas import BudgetRequest
from foray.runs.tables import Run


class ArchivedTask(BaseModel):
    environment: Name
    params: ParamValues
    budget: BudgetRequest


class ArchivedTrial(BaseModel, from_attributes=True):
    params: ParamValues
    results: Annotated[dict[Phrase, FiniteFloat], Field(min_length=1)] | None
    error: Notes | None


class ArchivedSearch(BaseModel, from_attributes=True):
    key: Phrase
    agent: AgentRequest
    space: dict[Name, Numbers | list[Any]]
    tuning: Tuning
    tasks: list[ArchivedTask] = Field(min_length=1)
    levels: dict[Phrase, Scale]
    runs_to_come: Step
    winner: Count | None
    trials: list[ArchivedTrial] = Field(max_length=1_000)

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if not self.agent.label or (self.winner or 0) > len(self.trials):
            raise ValueError("a search needs a label, and a winner that is one of its trials")
        for number, trial in enumerate(self.trials, 1):
            if trial.params.keys() != self.space.keys() or not all(
                holds(values, trial.params[name]) for name, values in self.space.items()
            ):
                raise ValueError(f"trial {number} lies outside its search's space")
        return self


def read_searches(session: Session, experiment_id: int) -> list[ArchivedSearch]:
    return [*map(ArchivedSearch.model_validate, stored_searches(session, experiment_id))]


def restore_searches(
    session: Session, experiment_id: int, searches: Sequence[ArchivedSearch]
) -> None:
    """One that is stored gives way only to a later state of itself, and never if it ran here."""
    if not searches:
        return
    stored = {search.key: search for search in stored_searches(session, experiment_id)}
    for given in searches:
        if not all(_agree(given, other) for other in stored.values()):
            raise Conflict(
                "the experiment's agents were tuned in another way than the archive's, and all of "
                "one experiment's must be tuned alike. Import it under another name",
                field="experiment",
            )
        columns = given.model_dump(mode="json", exclude={"trials"})
        trials = [Trial(number=n, **dict(trial)) for n, trial in enumerate(given.trials, 1)]
        search = Search(experiment_id=experiment_id, trials=trials, **columns)
        if old := stored.get(given.key):
            if _reached(search) <= _reached(old) or _ran_here(session, old):
                continue
            session.delete(old)
            session.flush()
        session.add(search)
        stored[given.key] = search


def _agree(given: ArchivedSearch, other: Search) -> bool:
    shared = given.levels.keys() & other.levels.keys()
    levels = all(given.levels[task] == Scale(**other.levels[task]) for task in shared)
    return levels and given.tuning == Tuning(**other.tuning)


def _reached(search: Search) -> tuple[int, int, bool]:
    return sum(trial.ended for trial in search.trials), len(search.trials), bool(search.winner)


def _ran_here(session: Session, search: Search) -> bool:
    own = Run.experiment_id == search.experiment_id, Run.search_key == search.key
    return bool(session.scalar(select(exists().where(*own, Run.source == "trained"))))

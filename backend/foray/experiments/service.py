"""Finding, editing and ending experiments."""

from collections.abc import Sequence

from sqlalchemy import case, or_, select
from sqlalchemy.orm import Session

from foray.errors import Conflict, InvalidInput, NotFound, unknown
from foray.experiments.progress import describe
from foray.experiments.schemas import (
    Affected,
    ExperimentChanges,
    ExperimentOut,
    ExperimentQuery,
    Resumption,
)
from foray.experiments.tables import Experiment
from foray.http.paging import decode_position, encode_cursor
from foray.http.schemas import Page
from foray.infra.db import take_turn
from foray.records import Budget
from foray.runs import lifecycle
from foray.runs.tables import CHANGE_RUNS, Run


def get_experiment(session: Session, experiment_id: int, *, lock: bool = False) -> Experiment:
    query = select(Experiment).where(Experiment.id == experiment_id, ~Experiment.hidden)
    experiment = session.scalar(query.with_for_update(key_share=True) if lock else query)
    if experiment is None:
        raise NotFound(f"there is no experiment {experiment_id}")
    return experiment


def find_experiment(session: Session, name: str) -> Experiment | None:
    """The newest experiment of that name."""
    named = select(Experiment).where(Experiment.name == name, ~Experiment.hidden)
    return session.scalar(named.order_by(Experiment.id.desc()).limit(1))


def open_experiment(session: Session, name: str, caller: str | None) -> Experiment:
    """The newest experiment of that name, made if there is none, and locked."""
    take_turn(session, f"experiment {name}")
    if found := find_experiment(session, name):
        return get_experiment(session, found.id, lock=True)
    experiment = Experiment(name=name, created_by=caller)
    session.add(experiment)
    session.flush()
    return experiment


def read_experiment(session: Session, experiment_id: int) -> ExperimentOut:
    return describe(session, [get_experiment(session, experiment_id)])[0]


def list_experiments(session: Session, query: ExperimentQuery) -> Page[ExperimentOut]:
    """Newest first."""
    found = select(Experiment).where(~Experiment.hidden).order_by(Experiment.id.desc())
    if query.name is not None:
        found = found.where(Experiment.name == query.name)
    if text := query.q.strip():
        fields = Experiment.name, Experiment.notes
        found = found.where(or_(*(field.icontains(text, autoescape=True) for field in fields)))
    if (before := decode_position(query.cursor)) is not None:
        found = found.where(Experiment.id < before)
    rows = session.scalars(found.limit(query.limit + 1)).all()
    items = describe(session, rows[: query.limit])
    more = len(rows) > query.limit
    return Page(items=items, next_cursor=encode_cursor(items[-1].id) if more else None)


def edit_experiment(
    session: Session, experiment_id: int, changes: ExperimentChanges
) -> ExperimentOut:
    experiment = get_experiment(session, experiment_id, lock=True)
    for field, value in changes.model_dump(exclude={"labels"}, exclude_none=True).items():
        setattr(experiment, field, value)
    if changes.labels:
        labels = {run.label for run in _locked_runs(session, experiment_id)}
        for old in changes.labels.keys() - labels:
            raise InvalidInput(unknown("label", old, sorted(labels)), field="labels")
        session.execute(
            CHANGE_RUNS.where(
                Run.experiment_id == experiment_id, Run.label.in_(changes.labels)
            ).values(label=case(changes.labels, value=Run.label))
        )
    return describe(session, [experiment])[0]


def cancel_experiment(session: Session, experiment_id: int) -> Affected:
    cancelled = lifecycle.cancel(session, _locked_runs(session, experiment_id))
    return Affected(id=experiment_id, run_ids=[run.id for run in cancelled])


def resume_experiment(session: Session, experiment_id: int, request: Resumption) -> Affected:
    """Resume the runs that can be. It is an error if none can."""
    runs = _locked_runs(session, experiment_id)
    asked = [run for run in runs if not request.status or run.status in request.status]
    able = [run for run in asked if not lifecycle.why_not_resume(run, request.budget)]
    if not asked:
        raise Conflict(" ".join(["the experiment has no", " or ".join(request.status), "run"]))
    if not able:
        reason = lifecycle.why_not_resume(asked[0], request.budget)
        raise Conflict(f"no run can be resumed. Take run {asked[0].id}: {reason}")
    for run in able:
        lifecycle.resume(session, [run], _unless_smaller(request.budget, run.budget))
    return Affected(id=experiment_id, run_ids=[run.id for run in able])


def _unless_smaller(new: Budget | None, own: Budget) -> Budget | None:
    """Training an experiment for longer must not cut short a game with a larger budget."""
    smaller = new and new.share_used(own.steps or 0, own.episodes or 0) == 1
    return own if smaller else new


def delete_experiment(session: Session, experiment_id: int) -> None:
    """Hide it with its runs. Its row goes once they are purged."""
    lifecycle.delete(session, _locked_runs(session, experiment_id))
    experiment = get_experiment(session, experiment_id)
    experiment.hidden = experiment.deleted = True


def _locked_runs(session: Session, experiment_id: int) -> Sequence[Run]:
    get_experiment(session, experiment_id, lock=True)
    runs = select(Run).where(Run.experiment_id == experiment_id, ~Run.hidden).order_by(Run.id)
    return session.scalars(runs.with_for_update(key_share=True)).all()

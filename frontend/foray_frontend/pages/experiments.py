"""The list of experiments, an experiment's page, and what can be done there."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foray.experiments import service as experiments
from foray.experiments.schemas import ExperimentChanges, ExperimentQuery, Resumption
from foray.experiments.studies import studies
from foray.http.dependencies import DatabaseDep
from foray.http.schemas import Id, Phrase
from foray.infra.db import Database
from foray.runs.schemas import RunQuery
from foray.runs.search import search_runs
from foray.runs.tables import UNFINISHED, Run
from foray.text.wording import plural
from foray.validation import parse
from foray_frontend.figures.palette import agent_colours
from foray_frontend.forms import AboutDep, BudgetDep, Text
from foray_frontend.rendering import redirect, render

router = APIRouter()

_PAGE_LENGTH = 25


@router.get("/")
def list_experiments(
    request: Request, db: DatabaseDep, q: Phrase = "", cursor: Phrase | None = None
) -> Response:
    with db.read() as session:
        query = ExperimentQuery(q=q, cursor=cursor, limit=_PAGE_LENGTH)
        page = experiments.list_experiments(session, query)
        ids = [experiment.id for experiment in page.items]
        context = {
            "page": page,
            "q": q,
            "labels": _distinct(session, Run.label, ids),
            "tasks": _distinct(session, Run.task, ids),
            "colours": agent_colours(session),
            "active": any(experiment.status in UNFINISHED for experiment in page.items),
        }
    return render(request, "experiments/list.html", context)


@router.get("/experiments/{experiment_id}")
def show_experiment(
    request: Request,
    db: DatabaseDep,
    experiment_id: Id,
    sort: Phrase = "id",
    cursor: Phrase | None = None,
) -> Response:
    with db.read() as session:
        experiment = experiments.read_experiment(session, experiment_id)
        ids = [experiment_id]
        query = RunQuery(experiment=ids, sort=sort, cursor=cursor, limit=_PAGE_LENGTH)
        own = select(Run).where(Run.experiment_id == experiment_id, ~Run.hidden).order_by(Run.id)
        trained = own.where(Run.source == "trained")
        # While some of its runs train, that the others wait needs no explanation.
        stuck = experiment.status == "queued" and session.scalar(own.where(Run.status == "queued"))
        study = studies().get(experiment.study or "")
        context = {
            "experiment": experiment,
            "page": search_runs(session, query),
            "sort": sort,
            "labels": _distinct(session, Run.label, ids)[experiment_id],
            "colours": agent_colours(session),
            "trained": session.scalar(trained.limit(1)),
            "failed": session.scalar(own.where(Run.status == "failed").limit(1)),
            "waiting": stuck and stuck.waiting,
            "study": study,
            "view": {**(study.view if study else {}), "experiment": experiment_id},
            "active": experiment.status in UNFINISHED,
        }
        return render(request, "experiments/page.html", context)


@router.post("/experiments/{experiment_id}/edit")
def edit(request: Request, db: DatabaseDep, experiment_id: Id, about: AboutDep) -> Response:
    with db.write() as session:
        experiments.edit_experiment(session, experiment_id, parse(ExperimentChanges, about))
    return redirect(request, f"/experiments/{experiment_id}", "Saved.")


@router.post("/experiments/{experiment_id}/relabel")
def relabel(
    request: Request, db: DatabaseDep, experiment_id: Id, old: Text = "", labels: Text = ""
) -> Response:
    changes = parse(ExperimentChanges, {"labels": {old: labels}})
    with db.write() as session:
        experiments.edit_experiment(session, experiment_id, changes)
    return redirect(request, f"/experiments/{experiment_id}", f"Renamed {old}.")


@router.post("/experiments/{experiment_id}/cancel")
def cancel(request: Request, db: DatabaseDep, experiment_id: Id) -> Response:
    with db.write() as session:
        count = len(experiments.cancel_experiment(session, experiment_id).run_ids)
    return redirect(request, f"/experiments/{experiment_id}", f"Cancelled {plural(count, 'run')}.")


@router.post("/experiments/{experiment_id}/resume")
def resume(
    request: Request, db: DatabaseDep, experiment_id: Id, status: Literal["failed", "cancelled"]
) -> Response:
    return _resume(request, db, experiment_id, Resumption(status=[status]))


@router.post("/experiments/{experiment_id}/extend")
def extend(request: Request, db: DatabaseDep, experiment_id: Id, budget: BudgetDep) -> Response:
    return _resume(request, db, experiment_id, parse(Resumption, budget))


@router.post("/experiments/{experiment_id}/delete")
def delete(request: Request, db: DatabaseDep, experiment_id: Id) -> Response:
    with db.write() as session:
        name = experiments.get_experiment(session, experiment_id).name
        experiments.delete_experiment(session, experiment_id)
    return redirect(request, "/", f"Deleted {name}.")


def _resume(request: Request, db: Database, experiment_id: int, wish: Resumption) -> Response:
    with db.write() as session:
        count = len(experiments.resume_experiment(session, experiment_id, wish).run_ids)
    notice = f"Queued {plural(count, 'run')} again."
    return redirect(request, f"/experiments/{experiment_id}", notice)


def _distinct(session: Session, column: Any, experiment_ids: list[int]) -> dict[int, list[str]]:
    """Each experiment's values of a column of its runs, in the order that they first appear."""
    rows = session.execute(
        select(Run.experiment_id, column)
        .where(Run.experiment_id.in_(experiment_ids), ~Run.hidden)
        .group_by(Run.experiment_id, column)
        .order_by(func.min(Run.id))
    )
    values: dict[int, list[str]] = {experiment_id: [] for experiment_id in experiment_ids}
    for experiment_id, value in rows:
        values[experiment_id].append(value)
    return values

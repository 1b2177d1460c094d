"""The table of all runs."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.errors import InvalidInput
from foray.experiments.tables import Experiment
from foray.http.dependencies import DatabaseDep
from foray.http.schemas import Phrase
from foray.records import Status
from foray.runs import search
from foray.runs.schemas import RunFilter, RunQuery
from foray.runs.tables import UNFINISHED, Run
from foray_frontend import form_values
from foray_frontend.figures.palette import agent_colours
from foray_frontend.rendering import link, render

router = APIRouter()

_MOST_EXPERIMENTS = 200


class TableQuery(RunQuery):
    sort: Phrase = "-id"


@router.get("/runs")
def list_runs(request: Request, db: DatabaseDep, query: Annotated[TableQuery, Query()]) -> Response:
    tests = [test for text in query.param for test in form_values.split(text)]
    query, fault = query.model_copy(update={"param": tests}), None
    with db.read() as session:
        try:
            search.matching(session, query)
        except InvalidInput as error:
            query, fault = query.model_copy(update={"param": []}), error.problems[0].message
        page = search.search_runs(session, query)
        shown = {run.experiment_id for run in page.items}
        context = {
            "query": query,
            "filters": query.model_dump(include=set(RunFilter.model_fields), exclude_defaults=True),
            "tests": tests,
            "fault": fault,
            "page": page,
            "count": search.count_runs(session, query),
            "choices": _choices(session, query),
            "experiments": _names(session, Experiment.id.in_(shown)),
            "colours": agent_colours(session),
            "active": any(run.status in UNFINISHED for run in page.items),
        }
    response = render(request, "runs/list.html", context, status=422 if fault else 200)
    if request.headers.get("hx-trigger") == "filters":
        response.headers["HX-Replace-Url"] = link("/runs", query.model_dump(exclude_defaults=True))
    return response


def _choices(session: Session, query: RunQuery) -> dict[str, dict[Any, str]]:
    """For each filter that has a menu, its values and their names, the chosen ones included."""
    choices: dict[str, dict[Any, str]] = {"status": {name: name for name in get_args(Status)}}
    for column in (Run.algorithm, Run.environment):
        values = session.scalars(select(column).where(~Run.hidden).distinct())
        names = sorted({*values, *getattr(query, column.key)}, key=str.lower)
        choices[column.key] = {name: name for name in names}
    recent = _names(session, ~Experiment.hidden, _MOST_EXPERIMENTS)
    choices["experiment"] = {number: f"#{number}" for number in query.experiment} | recent
    return choices


def _names(session: Session, condition: Any, limit: int | None = None) -> dict[int, str]:
    found = select(Experiment.id, Experiment.name).where(condition).order_by(Experiment.id.desc())
    return {row.id: row.name for row in session.execute(found.limit(limit))}

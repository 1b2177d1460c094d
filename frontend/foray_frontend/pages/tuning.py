"""An experiment's Tuning tab, with its charts and its appendix table."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from foray.comparisons import formats
from foray.errors import NotFound, unknown
from foray.experiments.service import read_experiment
from foray.http.dependencies import DatabaseDep, download_headers, unless_unchanged
from foray.http.schemas import Id, Name
from foray.runs.tables import UNFINISHED
from foray.text.values import spell_params
from foray.tuning.appendix import appendix_table, objective_in_words
from foray.tuning.service import tuning_report
from foray_frontend.figures import tuning as figures
from foray_frontend.figures.palette import agent_colours, styles_of
from foray_frontend.pages.compare.charts import to_json
from foray_frontend.pages.compare.routes import SUFFIXES
from foray_frontend.rendering import render

router = APIRouter(prefix="/experiments/{experiment_id}/tuning")

_CHARTS = {
    "best-so-far": figures.best_so_far,
    "expected-best": figures.expected_best,
    "parameters": figures.against_parameters,
}


@router.get("")
def show_tuning(request: Request, db: DatabaseDep, experiment_id: Id) -> Response:
    with db.read() as session:
        experiment = read_experiment(session, experiment_id)
        report = tuning_report(session, experiment_id)
        context = {
            "experiment": experiment,
            "report": report,
            "table": appendix_table(report),
            "objective": report.tuning and objective_in_words(report.tuning),
            "colours": agent_colours(session),
            "active": experiment.status in UNFINISHED,
            "spell_params": spell_params,
        }
    return render(request, "experiments/tuning.html", context)


@router.get("/charts/{name}")
def read_tuning_chart(request: Request, db: DatabaseDep, experiment_id: Id, name: Name) -> Response:
    if name not in _CHARTS:
        raise NotFound(unknown("chart", name, _CHARTS))
    with db.read() as session:
        report = tuning_report(session, experiment_id)
        styles = styles_of((agent.label for agent in report.agents), agent_colours(session))
    headers = unless_unchanged(request, report.model_dump_json())
    chart, table = _CHARTS[name](report, styles), appendix_table(report)
    chart.caption = [table.basis, *table.notes]
    return Response(to_json(chart), media_type="application/json", headers=headers)


@router.get("/appendix")
def download_appendix(
    db: DatabaseDep, experiment_id: Id, format: Literal["csv", "markdown", "latex"]
) -> Response:
    with db.read() as session:
        text = formats.render(appendix_table(tuning_report(session, experiment_id)), format)
    headers = download_headers(f"tuning.{SUFFIXES[format]}")
    return Response(text, media_type="text/plain", headers=headers)

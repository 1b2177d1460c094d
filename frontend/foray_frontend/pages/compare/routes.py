"""The dashboard's page, its parts and its downloads."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from foray.comparisons import formats
from foray.comparisons.queries import Selection
from foray.comparisons.schemas import Estimate
from foray.errors import InvalidInput, NotFound, unknown
from foray.http.dependencies import CallerDep, DatabaseDep, download_headers, unless_unchanged
from foray.http.schemas import Id, Name, Phrase
from foray.infra.db import Session
from foray.records import Phase, Points
from foray.runs import plots
from foray.runs.applying_corrections import correct_run
from foray.runs.corrections import Corrections
from foray.runs.schemas import RunFilter
from foray.runs.search import revision_of
from foray.runs.service import get_run
from foray.series.queries import Range
from foray.text.wording import plural
from foray.tuning.grid_winners import launch_winners, plan_winners
from foray.validation import parse
from foray_frontend.figures import curves
from foray_frontend.figures.charts import Chart
from foray_frontend.figures.palette import GREY, agent_colours
from foray_frontend.pages.compare.charts import CHARTS, to_json
from foray_frontend.pages.compare.dashboard import Dashboard
from foray_frontend.pages.compare.report import render_report
from foray_frontend.pages.compare.report_tables import TABLES
from foray_frontend.pages.compare.view import TABS, View
from foray_frontend.rendering import redirect, render, templates

router = APIRouter(prefix="/compare")
templates.filters.update(show=formats.show)
templates.tests.update(estimate=lambda cell: isinstance(cell, Estimate))
templates.globals.update(compare_tabs=TABS, compare_levels=curves.LEVELS)

SUFFIXES = {"csv": "csv", "markdown": "md", "latex": "tex"}
_POINTS_OF_A_RUN = 1_200


def _fresh(request: Request, session: Session, view: View) -> dict[str, str]:
    return unless_unchanged(request, revision_of(session, view.ask(RunFilter)))


def _board_page(request: Request, session: Session, template: str) -> Response:
    view = View.of(request)
    try:
        headers = _fresh(request, session, view)
    except InvalidInput:
        # The board meets the same fault, and shows it beside its field.
        headers = {}
    board = Dashboard(session, view)
    status = 422 if board.problems else 200
    context = {"board": board, "offline": False}
    return render(request, template, context, status=status, headers=headers)


@router.get("")
def dashboard(request: Request, db: DatabaseDep) -> Response:
    with db.read() as session:
        return _board_page(request, session, "compare/page.html")


@router.get("/summary")
def summary(request: Request, db: DatabaseDep) -> Response:
    """The curves and the AuPPr table, for another page to hold."""
    with db.read() as session:
        return _board_page(request, session, "compare/summary.html")


@router.post("/frames-per-step")
def give_frames_per_step(
    line: Annotated[str, Form()], frames: Annotated[str, Form()], request: Request, db: DatabaseDep
) -> Response:
    """For the runs of one line that the view leaves out for want of it."""
    view, correction = View.of(request), parse(Corrections, {"frames_per_step": frames})
    with db.read() as session:
        run_ids = sorted(Dashboard(session, view).frames_wanted.get(line, []))
    with db.write() as session:
        for run_id in run_ids:
            correct_run(session, get_run(session, run_id, lock=True), correction)
    notice = f"Saved {correction.frames_per_step} frames a step for {plural(len(run_ids), 'run')}."
    return redirect(request, view.url(), notice)


@router.post("/winners")
def run_winners(request: Request, db: DatabaseDep, caller: CallerDep) -> Response:
    with db.read() as session:
        plan = plan_winners(session, View.of(request).ask(Selection))
    with db.write() as session:
        made = launch_winners(session, plan, caller)
    return redirect(request, f"/experiments/{made.id}", f"Queued {plural(made.run_count, 'run')}.")


@router.get("/report")
def download_report(request: Request, db: DatabaseDep) -> Response:
    view = View.of(request)
    with db.read() as session:
        board = Dashboard(session, view)
        if board.problems:
            raise InvalidInput.of(board.problems)
        if not (board.comparison and board.comparison.rows):
            raise InvalidInput("choose some runs to compare first")
        html = render_report(board, str(request.base_url).rstrip("/") + view.url())
    return HTMLResponse(html, headers=download_headers("comparison.html"))


@router.get("/tables/{name}")
def download_table(
    name: Name, format: Literal["csv", "markdown", "latex"], request: Request, db: DatabaseDep
) -> Response:
    if name not in TABLES:
        raise NotFound(unknown("table", name, TABLES))
    with db.read() as session:
        text = formats.render(TABLES[name](session, View.of(request)), format)
    headers = download_headers(f"{name}.{SUFFIXES[format]}")
    return Response(text, media_type="text/plain", headers=headers)


@router.get("/charts/{name}")
def read_chart(
    name: Name, request: Request, db: DatabaseDep, panel: Phrase | None = None
) -> Response:
    if name not in CHARTS:
        raise NotFound(unknown("chart", name, CHARTS))
    view = View.of(request)
    with db.read() as session:
        headers = _fresh(request, session, view)
        try:
            chart = CHARTS[name](session, view)
        except InvalidInput as error:
            chart = Chart(notes=[str(error)])
    chart.panels = [own for own in chart.panels if panel in (None, own.title)]
    return Response(to_json(chart), media_type="application/json", headers=headers)


class RunChartQuery(Range):
    metric: list[Name] = Field([], max_length=100)
    name: list[Phrase] = Field([], max_length=100)
    phase: Phase = "train"
    log: bool = False


@router.get("/charts/runs/{run_id}")
def read_run_chart(
    run_id: Id, query: Annotated[RunChartQuery, Query()], request: Request, db: DatabaseDep
) -> Response:
    """The run's returns, or else the metrics asked for, each under its `name` if it has one."""
    with db.read() as session:
        run = get_run(session, run_id)
        headers = unless_unchanged(request, (run.created_at, run.revision))

        def series(metric: str, window: int = 1) -> Points:
            asked = {"metric": metric, "phase": query.phase, "window": window}
            shown = {"from": query.from_, "to": query.to, "max_points": _POINTS_OF_A_RUN}
            return plots.series(session, run, parse(plots.SeriesQuery, asked | shown))

        colour = agent_colours(session).get(run.label, GREY)
        if query.metric:
            names = [*query.name, *query.metric[len(query.name) :]]
            metrics = {name: series(m) for name, m in zip(names, query.metric, strict=False)}
            alone = {names[0]: colour} if len(metrics) == 1 else {}
            chart = curves.run_series(metrics, "", alone, query.log)
        else:
            smooth = query.phase == "train" and not run.already_means
            means = series("return", 100) if smooth else None
            chart = curves.run_returns(series("return"), means, colour)
    return Response(to_json(chart), media_type="application/json", headers=headers)

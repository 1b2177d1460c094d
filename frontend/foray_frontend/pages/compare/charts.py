"""Each chart of the dashboard by name: the report behind it, and the figure that draws it."""

from collections.abc import Callable
from typing import TypeVar

import orjson

from foray.comparisons import service as comparisons
from foray.comparisons.queries import ComparisonQuery, CurvesQuery, Selection
from foray.comparisons.schemas import Report
from foray.infra.db import Session
from foray_frontend.figures import aggregates, auppr, curves, sensitivity
from foray_frontend.figures.charts import Chart
from foray_frontend.figures.palette import Styles, agent_colours, styles_of
from foray_frontend.pages.compare.view import COMPARISON, CURVES, SELECTION, Display, View

R = TypeVar("R", bound=Report)
Builder = Callable[[Session, View], Chart]


def _curves(session: Session, view: View) -> Chart:
    report, display = comparisons.curves(session, view.ask(CurvesQuery)), view.ask(Display)
    styles = styles_of(report.labels, agent_colours(session))
    chart = curves.learning_curves(report, styles, log=display.log, levels=display.line)
    # Curves go on past the horizon, and their panels give the seeds.
    return _captioned(chart, report, basis=False)


def _sensitivity(session: Session, view: View) -> Chart:
    query = view.ask(Selection)
    report = comparisons.sensitivity(session, query)
    styles = styles_of((sweep.algorithm for sweep in report.items), agent_colours(session))
    by_score = query.best_by == "score" if query.best_by else report.goal == "min"
    unsolved = _unsolved(session, view) if query.metric == "episodes_to_solve" else set()
    return _captioned(sensitivity.sensitivity(report, styles, by_score, unsolved), report)


def _unsolved(session: Session, view: View) -> set[int]:
    """The runs of each group in which some seed has not solved its task."""
    asked = view.but(metric="solved", goal=None, window=None, by=None, reduce=None, baseline=None)
    rows = comparisons.comparison(session, asked.ask(ComparisonQuery)).rows
    return {run_id for row in rows if row.score and row.score.value < 1 for run_id in row.run_ids}


def _areas(session: Session, view: View) -> Chart:
    query = view.ask(ComparisonQuery)
    report = comparisons.areas(session, query)
    styles = styles_of(report.labels, agent_colours(session))
    chart = auppr.areas(report, comparisons.comparison(session, query), styles, view.one("areas"))
    return _captioned(chart, report)


def _captioned(chart: Chart, report: Report, basis: bool = True) -> Chart:
    warnings = [f"{note.message}." for note in report.warnings]
    chart.caption = [*[report.basis] * basis, *(chart.caption or chart.notes), *warnings]
    return chart


def _from(
    compute: Callable[[Session, ComparisonQuery], R], figure: Callable[[R, Styles], Chart]
) -> Builder:
    def build(session: Session, view: View) -> Chart:
        report = compute(session, view.ask(ComparisonQuery))
        return _captioned(figure(report, styles_of(report.labels, agent_colours(session))), report)

    return build


CHARTS: dict[str, Builder] = {
    "curves": _curves,
    "bars": _from(comparisons.comparison, auppr.bars),
    "heat-map": _from(comparisons.comparison, lambda report, _: auppr.heat_map(report)),
    "median-by-horizon": _from(comparisons.progress, auppr.median_by_horizon),
    "tasks-by-horizon": _from(comparisons.progress, auppr.tasks_by_horizon),
    "areas": _areas,
    "estimates": _from(comparisons.comparison, aggregates.estimates),
    "improvement": _from(comparisons.comparison, aggregates.improvement),
    "iqm": _from(comparisons.progress, aggregates.iqm_over_training),
    "profiles": _from(comparisons.profiles, aggregates.profiles),
    "sensitivity": _sensitivity,
}
_DEPENDS_ON = {
    "curves": [*CURVES, "log", "line"],
    "sensitivity": SELECTION,
    "areas": [*COMPARISON, "areas"],
}


def chart_url(name: str, view: View) -> str:
    """A chart keeps its zoom while its URL stays, so the URL holds only what it depends on."""
    return view.only(_DEPENDS_ON.get(name, COMPARISON)).url(f"/compare/charts/{name}")


def to_json(charts: Chart | dict[str, Chart]) -> bytes:
    return orjson.dumps(charts, option=orjson.OPT_SERIALIZE_NUMPY)

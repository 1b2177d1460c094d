"""What the dashboard's templates read: one view of the store."""

from functools import cached_property
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from foray.comparisons import service as comparisons
from foray.comparisons.queries import ComparisonQuery, CurvesQuery, Selection
from foray.comparisons.schemas import Comparison, Parameters, Table
from foray.errors import InvalidInput, Problem
from foray.experiments.tables import Experiment
from foray.runs.schemas import RunFilter
from foray.runs.search import matching
from foray.runs.tables import Run
from foray_frontend.figures.palette import agent_colours, styles_of
from foray_frontend.pages.compare.charts import chart_url
from foray_frontend.pages.compare.report_tables import TABLES
from foray_frontend.pages.compare.view import COMPARISON, CURVES, FILTERS, SELECTION, Display, View

_REST = {
    "curves": ("curves", CURVES),
    "tables": ("comparison/paper", COMPARISON),
    "grid": ("comparison/sensitivity", SELECTION),
    "parameters": ("comparison/parameters", SELECTION),
}


class Choice(NamedTuple):
    value: str
    text: str
    runs: int


class Dashboard:
    """A bad parameter becomes one of `problems`, so that the form can still be shown."""

    def __init__(self, session: Session, view: View) -> None:
        self.session = session
        self.view = view
        self.display = Display()
        self.comparison: Comparison | None = None
        self.parameters: Parameters | None = None
        self.problems: list[Problem] = []
        self.warnings: list[str] = []
        self.charts: dict[str, tuple[str, View]] = {}
        """Those that the templates have asked for, by URL."""
        try:
            self._compare()
        except InvalidInput as error:
            self.problems = error.problems

    def _compare(self) -> None:
        self.display = self.view.ask(Display)
        self.view.ask(CurvesQuery)
        if not self.view.only(FILTERS).given:
            return
        plain = self.view.but(by=None, reduce=None)
        self.parameters = comparisons.parameters(self.session, plain.ask(Selection))
        # The grid's tab makes its own reductions, and there `by` only picks a parameter.
        view = plain if self.display.view == "grid" else self.view
        try:
            self.comparison = comparisons.comparison(self.session, view.ask(ComparisonQuery))
        except InvalidInput as error:
            if [problem.field for problem in error.problems] != ["baseline"]:
                raise
            # Unticking an agent, or reducing a grid, can take the baseline away.
            gone, self.view = view.one("baseline"), self.view.but(baseline=None)
            query = view.but(baseline=None).ask(ComparisonQuery)
            self.comparison = comparisons.comparison(self.session, query)
            instead = self.comparison.baseline
            self.warnings.append(f"{gone} is not among these agents, so {instead} is the baseline.")
        self.warnings += [f"{note.message}." for note in self.comparison.warnings]

    def error(self, name: str) -> str:
        own = (p for p in self.problems if (p.field or "").partition("[")[0] == name)
        return " ".join(problem.message for problem in own)

    def chart(self, name: str, **changes: str | None) -> str:
        view = self.view.but(**changes)
        url = chart_url(name, view)
        self.charts[url] = name, view
        return url

    def table(self, name: str, view: View) -> Table:
        return TABLES[name](self.session, view)

    @property
    def run_count(self) -> int:
        return sum(len(row.run_ids) for row in self.comparison.rows) if self.comparison else 0

    @property
    def grid_parameters(self) -> list[str]:
        """Those that vary among an algorithm's settings, and not among tasks."""
        known = self.parameters
        return [name for name in known.varied if name not in known.poolable] if known else []

    @property
    def runs_url(self) -> str:
        return self.view.only(FILTERS).url("/runs")

    @property
    def rest_url(self) -> str:
        """Where REST gives the numbers of the open tab."""
        path, names = _REST.get(self.display.view, ("comparison", COMPARISON))
        return self.view.only(names).url(f"/api/v1/{path}")

    @cached_property
    def colours(self) -> dict[str, str]:
        labels = self.comparison.labels if self.comparison else []
        styles = styles_of(labels, agent_colours(self.session))
        return {label: style.colour for label, style in styles.items()}

    @cached_property
    def experiments(self) -> list[Choice]:
        """Newest first."""
        counted = select(Experiment.id, Experiment.name, func.count()).join(Run)
        counted = counted.where(~Experiment.hidden, ~Run.hidden).group_by(Experiment.id)
        rows = self.session.execute(counted.order_by(Experiment.id.desc()))
        return self._with_chosen("experiment", [Choice(str(i), name, n) for i, name, n in rows])

    @property
    def labels(self) -> list[Choice]:
        return self._values_of("label", Run.label)

    @property
    def tasks(self) -> list[Choice]:
        return self._values_of("task", Run.task)

    def _values_of(self, name: str, column: InstrumentedAttribute[str]) -> list[Choice]:
        """Among the runs that the other filters leave."""
        try:
            wanted = matching(self.session, self.view.but(**{name: None}).ask(RunFilter))
        except InvalidInput:
            return self._with_chosen(name, [])
        counted = select(column, func.count()).where(wanted).group_by(column)
        rows = self.session.execute(counted.order_by(func.min(Run.id)))
        return self._with_chosen(name, [Choice(value, value, runs) for value, runs in rows])

    def _with_chosen(self, name: str, choices: list[Choice]) -> list[Choice]:
        """A chosen value that matches no run stays listed, so that it can be unticked."""
        listed = {choice.value for choice in choices}
        return choices + [Choice(v, v, 0) for v in self.view.all(name) if v not in listed]

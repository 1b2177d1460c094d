"""Each table of the dashboard by name. The page and its downloads show the same table."""

from collections.abc import Callable

from foray.comparisons import service as comparisons
from foray.comparisons.queries import ComparisonQuery, PaperQuery, Selection
from foray.comparisons.report_tables import aggregates_table, rows_table
from foray.comparisons.schemas import Cell, Column, PaperTables, Table
from foray.infra.db import Session
from foray.text.values import spell_params
from foray_frontend.pages.compare.view import View


def _auppr(session: Session, view: View) -> Table:
    """Without the columns that the paper's tables hold."""
    report = comparisons.comparison(session, view.ask(ComparisonQuery))
    ratio = "score_ratio" if report.goal != "max" else "auppr"
    return rows_table(report, only=("score", "mean_return", ratio, "normalised_score"))


def _paper(session: Session, view: View) -> PaperTables:
    # REST gives the published values unless told not to. An unticked box says nothing.
    asked = view.but(published=view.one("published") or "false")
    return comparisons.paper_tables(session, asked.ask(PaperQuery))


def _best_settings(session: Session, view: View) -> Table:
    report = comparisons.comparison(session, view.ask(ComparisonQuery))
    columns = [Column(name=name) for name in ("Task", "Agent", "Best setting")]
    columns += [
        Column(name=name, kind="number", estimated=True) for name in ("Score", "Mean over training")
    ]
    rows: list[list[Cell]] = [
        [row.task, row.label, spell_params(row.setting), row.score, row.mean_return]
        for row in report.rows
    ]
    notes = [f"{note.message}." for note in report.warnings]
    return Table(title="Best settings", basis=report.basis, columns=columns, rows=rows, notes=notes)


TABLES: dict[str, Callable[[Session, View], Table]] = {
    "auppr": _auppr,
    "aggregates": lambda s, view: aggregates_table(
        comparisons.comparison(s, view.ask(ComparisonQuery))
    ),
    "scores": lambda s, view: _paper(s, view).scores,
    "ratios": lambda s, view: _paper(s, view).ratios,
    "best-settings": _best_settings,
    "parameters": lambda s, view: comparisons.parameters(s, view.ask(Selection)).table,
}

"""A comparison as tables: Foray's own two, and the BDQN paper's two."""

from collections.abc import Iterable

from foray.catalog.references import BDQN_PAPER, BDQN_PAPER_NOTES
from foray.comparisons.notes import gathered
from foray.comparisons.schemas import (
    Cell,
    Column,
    Comparison,
    Kind,
    PaperTables,
    Report,
    Row,
    SampleComplexity,
    Table,
)
from foray.text.wording import listed


def _estimated(name: str, kind: Kind, key: str | None = None) -> Column:
    return Column(name=name, kind=kind, key=key, estimated=True)


def _published(kind: Kind, **names: str) -> list[Column]:
    return [
        Column(name=name, kind=kind, key=f"published_{key}", published=True)
        for key, name in names.items()
    ]


_TASK, _LABEL = Column(name="Task", key="task"), Column(name="Agent", key="label")
_HORIZON = Column(name="Horizon", kind="steps", key="horizon")
_RATIOS = [
    _estimated("Score / baseline", "ratio", "score_ratio"),
    _estimated("Score / DDQN⁺", "ratio", "ddqn_plus_ratio"),
    _estimated("Score / human", "ratio", "human_ratio"),
]
_AUPPR = _estimated("AuPPr", "ratio", "auppr")
_COMPLEXITIES = [
    Column(name="SC", kind="steps", key="sc"),
    Column(name="SC reached", key="sc_reached"),
    Column(name="SC⁺", kind="steps", key="sc_plus"),
    Column(name="SC⁺ reached", key="sc_plus_reached"),
]
_ROW_FIGURES = [
    _estimated("Score", "number", "score"),
    _estimated("Mean return", "number", "mean_return"),
    _AUPPR,
    *_RATIOS,
    _estimated("Normalised score", "number", "normalised_score"),
]
_AGGREGATE_FIGURES = [
    _estimated("Mean AuPPr", "ratio", "auppr_mean"),
    _estimated("Median AuPPr", "ratio", "auppr_median"),
    _estimated("Geometric mean AuPPr", "ratio", "auppr_geometric_mean"),
    _estimated("IQM", "number", "iqm"),
    _estimated("Median", "number", "median"),
    _estimated("Mean", "number", "mean"),
    _estimated("Optimality gap", "number", "optimality_gap"),
    _estimated("P(improvement)", "ratio", "probability_of_improvement"),
]
_PUBLISHED_SCORES = [
    *_published("number", bdqn="BDQN", ddqn="DDQN", ddqn_plus="DDQN⁺", bootstrap="Bootstrap"),
    *_published("number", noisynet="NoisyNet", cts="CTS", pixel="Pixel", reactor="Reactor"),
    *_published("number", human="Human"),
    *_published("steps", steps="Steps"),
]
_PUBLISHED_RATIOS = [
    *_published("ratio", ddqn_ratio="BDQN / DDQN", ddqn_plus_ratio="BDQN / DDQN⁺"),
    *_published("ratio", human_ratio="BDQN / human", auppr="BDQN AuPPr"),
    *_published("steps", sc="BDQN SC", sc_plus="BDQN SC⁺", steps="Steps"),
]
_INTERVALS = "Brackets hold 95% intervals over seeds."


def rows_table(comparison: Comparison, *, every_column: bool = False) -> Table:
    """With `every_column`, for programs: the same columns whatever the runs, notes included."""
    seeds = Column(name="Seeds", kind="number", key="seeds")
    table = Table(
        title=f"Results against {comparison.baseline}" if comparison.baseline else "Results",
        columns=[_TASK, _LABEL, seeds, _HORIZON, *_ROW_FIGURES, *_COMPLEXITIES],
        rows=[
            [
                *(row.task, row.label, len(row.run_ids), row.horizon),
                *_cells(row, _ROW_FIGURES),
                *_complexities(row),
            ]
            for row in comparison.rows
        ],
        notes=_notes(comparison),
    )
    if not every_column:
        return _without_empty_columns(table)
    units = {task.task: task.unit for task in comparison.tasks}
    table.columns += (Column(name=name) for name in ("unit", "baseline", "provisional", "notes"))
    for cells, row in zip(table.rows, comparison.rows, strict=True):
        cells += units[row.task], comparison.baseline, str(row.provisional).lower()
        cells.append("; ".join(note.message for note in row.notes))
    return table


def aggregates_table(comparison: Comparison, *, every_column: bool = False) -> Table:
    notes = [_INTERVALS]
    for first in comparison.aggregates[:1]:
        behind = {"AuPPr is": first.auppr_tasks, "Normalised scores are": first.normalised_tasks}
        notes += (f"{what} over {listed(tasks, 60)}." for what, tasks in behind.items() if tasks)
    # An exported table travels without the page's warnings.
    notes += (f"{warning.message}." for warning in comparison.warnings)
    if unfinished := [row.label for row in comparison.rows if row.provisional]:
        notes.append(f"Some runs of {listed(unfinished)} are unfinished, so figures may change.")
    table = Table(
        title=f"Across tasks, against {comparison.baseline or 'no baseline'}",
        columns=[_LABEL, Column(name="Tasks", kind="number", key="tasks"), *_AGGREGATE_FIGURES],
        rows=[
            [aggregate.label, len(aggregate.tasks), *_cells(aggregate, _AGGREGATE_FIGURES)]
            for aggregate in comparison.aggregates
        ],
        notes=notes,
    )
    return table if every_column else _without_empty_columns(table)


def paper_tables(comparison: Comparison, published: bool) -> PaperTables:
    by_cell = {(row.task, row.label): row.score for row in comparison.rows}
    scores = Table(
        title="Scores",
        columns=[_TASK, _HORIZON, *(_estimated(label, "number") for label in comparison.labels)],
        rows=[
            [task.task, task.horizon, *(by_cell.get((task.task, it)) for it in comparison.labels)]
            for task in comparison.tasks
        ],
        notes=_notes(comparison),
    )
    figures = [*_RATIOS, _AUPPR]
    ratios = Table(
        title=f"Ratios and sample complexity, against {comparison.baseline or 'no baseline'}",
        columns=[_TASK, _LABEL, *figures, *_COMPLEXITIES, _HORIZON],
        rows=[
            [row.task, row.label, *_cells(row, figures), *_complexities(row), row.horizon]
            for row in comparison.rows
        ],
        notes=_notes(comparison),
    )
    if published:
        _add_published(scores, _PUBLISHED_SCORES)
        _add_published(ratios, _PUBLISHED_RATIOS)
    report = {name: getattr(comparison, name) for name in Report.model_fields}
    return PaperTables(**report, baseline=comparison.baseline, scores=scores, ratios=ratios)


def _add_published(table: Table, columns: list[Column]) -> None:
    """Beside the first row of each of the paper's games."""
    remaining = dict(BDQN_PAPER)
    results = [remaining.pop(str(row[0]), None) for row in table.rows]
    if any(results):
        table.columns += columns
        table.notes += BDQN_PAPER_NOTES
        for row, result in zip(table.rows, results, strict=True):
            row += _cells(result, columns) if result else [None] * len(columns)


def _cells(source: object, columns: Iterable[Column]) -> list[Cell]:
    return [getattr(source, str(column.key).removeprefix("published_")) for column in columns]


def _complexities(row: Row) -> list[Cell]:
    def pair(found: SampleComplexity | None) -> list[Cell]:
        return [found.steps, f"{found.reached} of {len(row.run_ids)}"] if found else [None, None]

    return [*pair(row.sc), *pair(row.sc_plus)]


def _notes(comparison: Comparison) -> list[str]:
    said = {"no_reference", *(warning.code for warning in comparison.warnings)}
    of_rows = gathered(
        (f"{row.label} on {row.task}", note)
        for row in comparison.rows
        for note in row.notes
        if note.code not in said
    )
    return [_INTERVALS, *(f"{note.message}." for note in (*comparison.warnings, *of_rows))]


def _without_empty_columns(table: Table) -> Table:
    if table.rows:
        places = range(len(table.columns))
        kept = [place for place in places if any(row[place] is not None for row in table.rows)]
        table.columns = [table.columns[place] for place in kept]
        table.rows = [[row[place] for place in kept] for row in table.rows]
    return table

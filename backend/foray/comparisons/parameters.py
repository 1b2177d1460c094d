"""The parameters that differ between the selected runs."""

from collections import defaultdict
from typing import Any

from sqlalchemy.orm import Session

from foray.comparisons.compared_runs import select_runs
from foray.comparisons.grids import agent_parameters, select_lines, task_parameters
from foray.comparisons.lines import UNSET, differing, spelt
from foray.comparisons.queries import Selection
from foray.comparisons.schemas import Cell, Column, Parameters, Table
from foray.series.queries import RETURN
from foray.series.read import metric_names
from foray.text.wording import listed, natural


def parameters(session: Session, query: Selection) -> Parameters:
    launched = select_runs(session, query)
    compared = select_lines(session, query) if query.reduce or query.by else launched
    labels = compared.labels
    settings: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for group in compared.groups:
        for run in group.runs or group.selected:
            own = {"algorithm": run.algorithm, **group.settings[run.id], **group.protocols[run.id]}
            settings[group.label].append(own)
    rows: list[list[Cell]] = [
        [name, *(_values(settings[label], name) for label in labels)]
        for name in differing([setting for own in settings.values() for setting in own])
    ]
    table = Table(
        title="Parameters that differ",
        columns=[Column(name="Parameter"), *(Column(name=label) for label in labels)],
        rows=rows,
    )
    run_ids = [run.id for group in launched.groups for run in group.selected]
    of_tasks = task_parameters(launched)
    return Parameters(
        **compared.report(),
        table=table,
        varied=[*agent_parameters(launched), *of_tasks],
        poolable=of_tasks,
        metrics=[*dict.fromkeys([RETURN, *metric_names(session, run_ids)])],
    )


def _values(settings: list[dict[str, Any]], name: str) -> str | None:
    values = sorted({spelt(setting, name) for setting in settings}, key=natural)
    return None if values == [UNSET] else listed(values, 8)

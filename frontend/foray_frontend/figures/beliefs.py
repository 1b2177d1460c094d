"""What an agent believes: maps over a finite MDP's states, and the spectrum of a posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foray.inspection.schemas import Maps, Spectrum
from foray.records import Floats
from foray_frontend.figures.charts import (
    Chart,
    Json,
    Panel,
    axis,
    layout,
    legend,
    line,
    numbers,
    plain,
    scatter,
)
from foray_frontend.figures.palette import COLOURS, GREY, styles_of

_LEFT_TO_RIGHT = [[0, COLOURS[1]], [0.5, "#e8e8e8"], [1, COLOURS[0]]]
_HEIGHT = 300


def spectrum(report: Spectrum, action_names: Sequence[str]) -> Chart:
    styles = styles_of(action_names, {})
    lines = [
        line(name, styles[name], np.arange(1, len(values) + 1), values, says="%{y:.3~e}")
        for name, values in zip(action_names, report.eigenvalues, strict=False)
    ]
    axes = layout(axis("Rank"), axis("Variance", log=True))
    return Chart([Panel("", lines, axes)], legend(styles, action_names))


def maps(report: Maps, action_names: Sequence[str]) -> Chart:
    tables = {name: np.array(cells, np.float64) for name, cells in report.maps.items()}
    values = [tables[name] for name in ("value", "true_value") if name in tables]
    # One scale for the estimate and the truth, so that their colours can be compared.
    finite = np.concatenate([[0.0], *(table[np.isfinite(table)] for table in values)])
    alike = {"zmin": finite.min(), "zmax": finite.max()}
    panels = []
    look: Json
    if "visits" in tables:
        panels.append(_visits(tables["visits"]))
    if "right" in tables:
        look = {"colorscale": _LEFT_TO_RIGHT, "zmin": 0, "zmax": 1}
        panels.append(_map("Policy", "chance of heading right", tables["right"], **look))
    elif "action" in tables:
        panels.append(_actions(tables["action"], action_names))
    if "uncertainty" in tables:
        look = {"colorscale": "Cividis", "zmin": 0, "zmax": np.nanmax(tables["uncertainty"])}
        panels.append(_map("Uncertainty", "mean over actions", tables["uncertainty"], **look))
    if "value" in tables:
        panels.append(_map("Estimated value", "the agent's own", tables["value"], **alike))
    if "true_value" in tables:
        panels.append(_map("True value", "of its policy, exact", tables["true_value"], **alike))
    if {"value", "true_value", "visits"} <= tables.keys():
        panels.append(_estimate_against_truth(tables, alike["zmin"], alike["zmax"]))
    return Chart(panels, panel_width=320)


def _map(title: str, note: str, table: Floats, says: str = "%{z:.4~g}", **look: Any) -> Panel:
    bar = {"thickness": 9, "outlinewidth": 0, "xpad": 4, **look.pop("colorbar", {})}
    gap = int(max(table.shape) <= 30)
    trace = {
        "type": "heatmap",
        "z": numbers(table),
        "colorscale": "Viridis",
        "colorbar": bar,
        "xgap": gap,
        "ygap": gap,
        "hoverongaps": False,
        "hovertemplate": f"state %{{x}}, step %{{y}}: {says}<extra></extra>",
        **look,
    }
    across = axis("State", showgrid=False)
    down = axis("Step of the episode", showgrid=False, autorange="reversed")
    return Panel(title, [trace], layout(across, down, height=_HEIGHT), note)


def _visits(visits: Floats) -> Panel:
    powers = 10 ** np.arange(int(np.log10(max(np.nanmax(visits), 1))) + 1)
    ticks = {"tickvals": np.log10([1, *powers + 1]), "ticktext": ["0", *(f"{n:,}" for n in powers)]}
    look = {
        "text": numbers(visits),
        "colorbar": ticks,
        "zmin": 0,
        "zmax": np.log10(np.nanmax(visits) + 2),
    }
    return _map("Visits", "so far", np.log10(visits + 1), "%{text:,}", **look)


def _actions(actions: Floats, names: Sequence[str]) -> Panel:
    count = max(len(names), 1)
    bands = [[(n + e) / count, COLOURS[n % len(COLOURS)]] for n in range(count) for e in (0, 1)]
    ticks = {"tickvals": list(range(count)), "ticktext": [plain(name) for name in names]}
    look = {"colorscale": bands, "colorbar": ticks, "zmin": -0.5, "zmax": count - 0.5}
    return _map("Policy", "likeliest action", actions, "action %{z}", **look)


def _estimate_against_truth(tables: dict[str, Floats], low: float, high: float) -> Panel:
    seen, unseen = tables["visits"] > 0, tables["visits"] == 0
    equal = {"color": GREY, "width": 1, "dash": "dot"}
    traces = [scatter("equal", "line", [low, high], [low, high], line=equal)]
    for name, where, look in (
        ("never visited", unseen, {"color": GREY, "symbol": "circle-open"}),
        ("visited", seen, {"color": COLOURS[0], "opacity": 0.7}),
    ):
        points = scatter(name, "points", tables["true_value"][where], tables["value"][where])
        says = f"{name}: estimated %{{y:.4~g}}, true %{{x:.4~g}}<extra></extra>"
        shown = {"mode": "markers", "hoverinfo": "all", "hovertemplate": says}
        traces.append(points | shown | {"marker": {"size": 6, **look}})
    axes = layout(axis("True value"), axis("Estimated value"), height=_HEIGHT)
    return Panel("Estimate against truth", traces, axes, "hollow: never visited")

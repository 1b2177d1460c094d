"""Normalised scores across tasks, drawn as in Agarwal et al. (2021)."""

from collections.abc import Mapping

from foray.comparisons.formats import show
from foray.comparisons.schemas import Comparison, Estimate, Profiles, Progress
from foray_frontend.figures.charts import (
    AXIS_TITLES,
    Chart,
    Json,
    Panel,
    axis,
    banded,
    layout,
    legend,
    names_axis,
    plain,
    rule,
    scatter,
    width_beside,
)
from foray_frontend.figures.palette import Styles

_FIGURES = {"iqm": "IQM", "median": "Median", "mean": "Mean", "optimality_gap": "Optimality gap"}
_NOTHING = (
    "No task that the agents share has known levels to normalise by. "
    "Give a task's random and human scores under “Measure”."
)


def _why_nothing(has_levels: bool) -> str:
    return "No agent has figures across tasks. The table says why." if has_levels else _NOTHING


def estimates(report: Comparison, styles: Styles) -> Chart:
    scored = [aggregate for aggregate in report.aggregates if aggregate.iqm]
    if not scored:
        return Chart(notes=[_why_nothing(any(it.normalised_tasks for it in report.aggregates))])
    panels = []
    for name, title in _FIGURES.items():
        values = {a.label: estimate for a in scored if (estimate := getattr(a, name))}
        panels.append(_intervals(title, values, styles, axis("Normalised score")))
    notes = [f"Tasks: {', '.join(scored[0].normalised_tasks)}."]
    return Chart(panels, notes=notes, panel_width=width_beside(a.label for a in scored))


def improvement(report: Comparison, styles: Styles) -> Chart:
    chances = {
        aggregate.label: aggregate.probability_of_improvement
        for aggregate in report.aggregates
        if aggregate.probability_of_improvement and aggregate.label != report.baseline
    }
    if not chances:
        return Chart(notes=["This takes two agents that have figures on the same tasks."])
    x = axis(f"P(agent > {report.baseline})", range=[-0.02, 1.02])
    panel = _intervals("", chances, styles, x)
    panel.layout["shapes"] = [rule("x", 0.5)]
    return Chart([panel])


def _intervals(title: str, values: Mapping[str, Estimate], styles: Styles, x: Json) -> Panel:
    data = []
    for at, (label, estimate) in enumerate(values.items()):
        span = {"color": styles[label].tint(0.8), "width": 14}
        data.append(scatter(label, "span", [estimate.low, estimate.high], [at, at], line=span))
        tick = {"symbol": "line-ns", "size": 13, "line": {"color": "currentColor", "width": 2}}
        says = f"<b>{plain(label)}</b><br>{show(estimate, 'number')}"
        look = {"mode": "markers", "marker": tick, "hoverinfo": "text", "hovertext": says}
        data.append(scatter(label, "value", [estimate.value], [at], **look))
    frame = layout(x, names_axis(list(values)), height=56 + 26 * len(values), hovermode="y")
    return Panel(title, data, frame)


def iqm_over_training(report: Progress, styles: Styles) -> Chart:
    if not report.iqm:
        return Chart(notes=[_why_nothing(bool(report.normalised_tasks))])
    x = axis(AXIS_TITLES[report.axis], tickformat=".0%" if report.axis == "share" else "")
    frame = layout(x, axis("IQM of normalised scores"))
    panel = Panel("", banded(report.iqm, styles, "%{y:.3~r}"), frame)
    return Chart([panel], legend(styles, (trace.label for trace in report.iqm)))


def profiles(report: Profiles, styles: Styles) -> Chart:
    if not report.items:
        return Chart(notes=[_why_nothing(bool(report.normalised_tasks))])
    y = axis("Share of runs above τ", tickformat=".0%", range=[-0.02, 1.02])
    frame = layout(axis("Normalised score τ"), y)
    panel = Panel("", banded(report.items, styles, "%{y:.0%}"), frame)
    return Chart([panel], legend(styles, (trace.label for trace in report.items)))

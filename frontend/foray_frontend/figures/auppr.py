"""AuPPr across tasks, as the horizon grows, and as the two areas behind one number."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence

from foray.comparisons.formats import show
from foray.comparisons.schemas import Areas, AreaUnder, Comparison, Estimate, Progress, Row, Trace
from foray.text.wording import listed
from foray_frontend.figures.charts import (
    AXIS_TITLES,
    Chart,
    Json,
    Panel,
    axis,
    banded,
    layout,
    legend,
    metric_title,
    names_axis,
    pen,
    plain,
    rule,
    scatter,
    width_beside,
)
from foray_frontend.figures.palette import GREY, Style, Styles

_NOTHING = "There is no AuPPr to draw. It takes a baseline and a second agent that both have one."
_BELOW_AND_ABOVE = [
    [0, "rgba(213,94,0,0.8)"],
    [0.499, "rgba(213,94,0,0.04)"],
    [0.501, "rgba(10,122,194,0.04)"],
    [1, "rgba(10,122,194,0.8)"],
]


def bars(report: Comparison, styles: Styles) -> Chart:
    """A panel per agent with a bar per task or, where agents outnumber tasks, the reverse."""
    rivals = [row for row in report.rows if row.label != report.baseline]
    ratios = [(row, row.auppr) for row in rivals if row.auppr and row.auppr.value > 0]
    if not ratios:
        return Chart(notes=[_NOTHING])
    ratios.sort(key=lambda pair: -pair[1].value)
    tasks = [t.task for t in report.tasks if any(row.task == t.task for row, _ in ratios)]
    labels = [name for name in report.labels if any(row.label == name for row, _ in ratios)]
    per_agent = len(tasks) >= len(labels)
    ends = [end for _, e in ratios for end in (e.value, e.low, e.high)]
    x = _ratio_axis(f"AuPPr over {report.baseline}", ends)
    x["fixedrange"] = True
    panels = []
    for title in labels if per_agent else tasks:
        own = [pair for pair in ratios if title == (pair[0].label if per_agent else pair[0].task)]
        y = names_axis([row.task if per_agent else row.label for row, _ in own])
        frame = layout(x, y, height=60 + 20 * len(own), shapes=[rule("x", 1)], hovermode="y")
        panels.append(Panel(title, _bars(own, styles, 10 ** x["range"][0]), frame))
    drawn = {(row.task, row.label) for row, _ in ratios}
    left = [f"{row.label} on {row.task}" for row in rivals if (row.task, row.label) not in drawn]
    notes = [f"No positive AuPPr for {listed(left)}. The table says why."] if left else []
    return Chart(panels, notes=notes, panel_width=width_beside(tasks if per_agent else labels))


def _bars(ratios: Sequence[tuple[Row, Estimate]], styles: Styles, edge: float) -> list[Json]:
    """An interval that reaches zero runs off the log axis at its left `edge`."""
    rows, estimates = zip(*ratios, strict=True)
    bar = {
        "type": "bar",
        "orientation": "h",
        "base": 1,
        "x": [estimate.value - 1 for estimate in estimates],
        "y": list(range(len(rows))),
        "width": 0.68,
        "marker": {"color": [styles[row.label].tint(0.85) for row in rows], "line": {"width": 0}},
        "customdata": [row.task for row in rows],
        "hovertext": [_describe(row) for row in rows],
        "hovertemplate": "%{hovertext}<extra></extra>",
    }
    spans = [(at, e) for at, e in enumerate(estimates) if e.low is not None]
    x = [end for _, e in spans for end in (max(e.low, edge), e.high, None)]
    y = [at for at, _ in spans for _ in range(3)]
    return [bar, scatter("", "intervals", x, y, line={"color": "currentColor", "width": 1.2})]


def _describe(row: Row) -> str:
    return f"<b>{plain(row.label)}</b> on {plain(row.task)}<br>{show(row.auppr, 'ratio')}"


def _ratio_axis(title: str, values: Iterable[float | None]) -> Json:
    """A log axis that holds 100% and `values`, with round percentages as ticks."""
    logs = [0, *(math.log10(value) for value in values if value and value > 0)]
    low, high = min(logs), max(logs)
    pad = max(0.04 * (high - low), 0.01)
    if high - low < 0.35:
        step = 0.05 if high - low < 0.1 else 0.1 if high - low < 0.2 else 0.25
        ticks = [step * n for n in range(1, 40)]
    elif high - low < 0.7:
        ticks = [0.25, 0.33, 0.5, 0.75, 1, 1.5, 2, 3, 4]
    elif high - low < 1.9:
        ticks = [2.0**n for n in range(-6, 7)]
    else:
        stride = math.ceil((high - low) / 5)
        ticks = [10.0**n for n in range(math.floor(low), math.ceil(high) + 1) if n % stride == 0]
    texts = [f"{100 * tick:,.6g}%" for tick in ticks]
    return axis(title, log=True, range=[low - pad, high + pad], tickvals=ticks, ticktext=texts)


def heat_map(report: Comparison) -> Chart:
    rows = {(row.task, row.label): row for row in report.rows if row.auppr}
    tasks = [task.task for task in report.tasks]
    labels = [label for label in report.labels if label != report.baseline]
    if not any(label in labels for _, label in rows):
        return Chart(notes=[_NOTHING])
    cells = [[rows.get((task, label)) for label in labels] for task in tasks]
    across, down = labels, tasks
    if len(labels) > max(len(tasks), 6):
        cells = [list(column) for column in zip(*cells, strict=True)]
        across, down = tasks, labels

    def each(read: Callable[[Row, Estimate], object], missing: object = None) -> list[list[object]]:
        return [[read(c, c.auppr) if c and c.auppr else missing for c in cs] for cs in cells]

    heat = {
        "type": "heatmap",
        "z": each(lambda _, ratio: math.log2(max(ratio.value, 0.25))),
        "text": each(lambda _, ratio: show(ratio.value, "ratio"), ""),
        "hovertext": each(lambda row, _: _describe(row), ""),
        "customdata": each(lambda row, _: row.task),
        "texttemplate": "%{text}",
        "textfont": {"color": "currentColor", "size": 11},
        "hovertemplate": "%{hovertext}<extra></extra>",
        "hoverongaps": False,
        "zmin": -2,
        "zmax": 2,
        "colorscale": _BELOW_AND_ABOVE,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    wrapped = [
        " <br>".join(map(plain, textwrap.wrap(name, 14, break_long_words=False))) for name in across
    ]
    x = names_axis(across, side="top", range=[-0.5, len(across) - 0.5], ticktext=wrapped, ticks="")
    margin = {"l": 46, "r": 10, "t": 24, "b": 4}
    frame = layout(x, names_axis(down, ticks=""), height=80 + 22 * len(down), margin=margin)
    return Chart([Panel("", [heat], frame)])


def median_by_horizon(report: Progress, styles: Styles) -> Chart:
    traces = [trace for trace in report.auppr_median if trace.label != report.baseline]
    if not traces:
        return Chart(notes=[_NOTHING])
    panel = _by_horizon("", traces, styles, report.axis, f"Median AuPPr over {report.baseline}")
    notes = [f"Tasks: {', '.join(report.auppr_tasks)}."]
    return Chart([panel], legend(styles, (trace.label for trace in traces)), notes)


def tasks_by_horizon(report: Progress, styles: Styles) -> Chart:
    traces = [t for t in report.auppr if t.label != report.baseline and any(t.value)]
    panels = []
    for task in report.tasks:
        if own := [trace for trace in traces if trace.task == task.task]:
            panels.append(_by_horizon(task.task, own, styles, task.unit, "AuPPr"))
            panels[-1].task = task.task
    keys = legend(styles, (trace.label for trace in traces))
    return Chart(panels, keys, [] if panels else [_NOTHING])


def _by_horizon(
    title: str, traces: Sequence[Trace], styles: Styles, unit: str, y_title: str
) -> Panel:
    x = axis(AXIS_TITLES[unit], tickformat=".0%") if unit == "share" else axis(f"Horizon ({unit})")
    # Early intervals are far too wide to set the range by.
    late = (end for t in traces for ends in (t.low, t.high) for end in ends[len(ends) // 2 :])
    y = _ratio_axis(y_title, [*late, *(value for trace in traces for value in trace.value)])
    return Panel(title, banded(traces, styles, "%{y:,.0%}"), layout(x, y, shapes=[rule("y", 1)]))


def areas(report: Areas, comparison: Comparison, styles: Styles, task_name: str) -> Chart:
    """A panel per agent: its area on one task, over the baseline's."""
    task = next((task for task in report.tasks if task.task == task_name), None)
    own = {area.label: area for area in report.items if area.task == task_name and area.y}
    base = own.pop(report.baseline or "", None)
    if task is None or base is None or not own:
        return Chart(notes=[f"{task_name} needs results of the baseline and of a second agent."])
    ratios = {row.label: row.auppr for row in comparison.rows if row.task == task_name}
    floor = task.floor or 0
    x = axis(AXIS_TITLES[task.unit])
    frame = layout(x, axis(metric_title(report.metric)), shapes=[rule("y", floor)])
    styles = {**styles, base.label: Style(GREY)}
    panels = []
    for label, area in own.items():
        against = area.baseline or base
        data = [_shade(shown, floor, styles[shown.label]) for shown in (area, against)]
        sums = f"{show(area.area, 'number')} / {show(against.area, 'number')}"
        ratio = ratios.get(label)
        note = f"{sums} = {show(ratio.value, 'ratio')}" if ratio else f"{sums}: no AuPPr"
        panels.append(Panel(label, data, frame, note))
    ends = f"{show(task.horizon, 'steps')} {task.unit}"
    if task.horizon_run_id:
        ends += f", where run {task.horizon_run_id} ({task.horizon_label}) ends"
    notes = [f"Areas start at a floor of {show(floor, 'number')} and stop at {ends}."]
    return Chart(panels, legend(styles, [base.label, *own]), notes, panel_width=340)


def _shade(area: AreaUnder, floor: float, style: Style) -> Json:
    x = [edge for edge in area.x for _ in range(2)]
    y = [floor, *(floor if y is None else y for y in area.y for _ in range(2)), floor]
    look = {"fill": "toself", "fillcolor": style.tint(0.35), "line": pen(style, 1)}
    return scatter(area.label, "area", x, y, **look)

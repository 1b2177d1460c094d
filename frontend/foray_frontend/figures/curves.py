"""Learning curves: of groups, one panel per task, and of one run."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from foray.comparisons.schemas import Curve, Curves, TaskOut
from foray.records import Points
from foray_frontend.figures.charts import (
    AXIS_TITLES,
    Chart,
    Json,
    Panel,
    axis,
    band,
    layout,
    legend,
    line,
    metric_title,
    pen,
    rule,
    scatter,
)
from foray_frontend.figures.palette import Style, Styles, styles_of
from foray_frontend.formats import plural

LEVELS = {"human": "Human", "random": "Random", "ddqn_plus": "DDQN⁺", "optimal": "Optimal"}
_BANDS = {
    "ci": "a 95% interval (Student's t)",
    "std": "±1 standard deviation",
    "minmax": "their range",
}


def learning_curves(report: Curves, styles: Styles, *, log: bool, levels: Collection[str]) -> Chart:
    drawn = [curve for curve in report.items if curve.x]
    panels = []
    for task in report.tasks:
        if curves := [curve for curve in drawn if curve.task == task.task]:
            x, y = axis(AXIS_TITLES[curves[0].axis]), axis(metric_title(report.metric), log=log)
            shapes = _levels(task, levels, log) if report.metric == "return" else []
            figure = _traces(curves, styles), layout(x, y, shapes=shapes)
            panels.append(Panel(task.task, *figure, _seeds(curves), task.task, refines=True))
    return Chart(panels, legend(styles, (curve.label for curve in drawn)), _notes(report, drawn))


def _traces(curves: Sequence[Curve], styles: Styles) -> list[Json]:
    bands, runs, means = [], [], []
    for curve in curves:
        label, style = curve.label, styles[curve.label]
        bands += band(label, style, curve.x, curve.low, curve.high)
        for run in curve.runs:
            thin = {"line": pen(style, 0.7), "opacity": 0.55, "hoverinfo": "all"}
            says = f"<b>%{{fullData.name}}</b>, run {run.run_id}<br>%{{y:,.4~r}} at %{{x}}"
            thin["hovertemplate"] = f"{says}<extra></extra>"
            runs.append(scatter(label, f"run {run.run_id}", run.x, run.y, **thin))
        mean = line(label, style, curve.x, curve.mean, says="%{y:,.4~r} (n = %{text})")
        means.append({**mean, "text": curve.seeds})
    return bands + runs + means


def _levels(task: TaskOut, wanted: Collection[str], log: bool) -> list[Json]:
    known = {LEVELS[name]: getattr(task.levels, name) for name in LEVELS if name in wanted}
    shown = [(at, name) for name, at in known.items() if at is not None and (at > 0 or not log)]
    rules = [rule("y", at, name) for at, name in sorted(shown)]
    # Neighbouring levels are named at opposite ends, so that close ones stay legible.
    for other in rules[1::2]:
        other["label"] |= {"textposition": "end", "xanchor": "right"}
    return rules


def _seeds(curves: Sequence[Curve]) -> str:
    counts = [len(curve.run_ids) for curve in curves]
    fewest = "" if min(counts) == max(counts) else f"{min(counts)}–"
    provisional = ", provisional" if any(curve.provisional for curve in curves) else ""
    return f"{fewest}{plural(max(counts), 'run')} each{provisional}"


def _notes(report: Curves, drawn: Sequence[Curve]) -> list[str]:
    notes = list(dict.fromkeys(note.message for curve in report.items for note in curve.notes))
    if not drawn:
        missing = "an episode" if report.metric == "return" else f"a value of {report.metric}"
        return notes or [f"No run has recorded {missing} yet. Curves appear as soon as one does."]
    how = "Each line is the mean over runs"
    if (window := max(curve.window for curve in drawn)) > 1:
        how += f" of the last {window:,} {'episodes' if report.metric == 'return' else 'values'}"
    if report.band in _BANDS:
        how += f", and its band is {_BANDS[report.band]}"
    waiting = [task.task for task in report.tasks if all(c.task != task.task for c in drawn)]
    if waiting:
        notes.append(f"Nothing to draw yet for {', '.join(waiting)}.")
    return [f"{how}. Drag to zoom, and double-click to zoom out.", *notes]


def run_returns(episodes: Points, means: Points | None, colour: str) -> Chart:
    """`means` is None for a run whose points need no smoothing."""
    if means is None:
        return run_series({"Return": episodes}, "Return", {"Return": colour})
    each, mean = "Each episode", "Mean of the last 100"
    styles = {each: Style(colour, 2), mean: Style(colour)}
    dots = line(each, styles[each], episodes.step, episodes.value)
    dots |= {"mode": "markers", "marker": {"color": colour, "size": 3}, "opacity": 0.35}
    return _run_chart(
        [dots, line(mean, styles[mean], means.step, means.value)], styles, axis("Return")
    )


def run_series(
    series: Mapping[str, Points], title: str, colours: Mapping[str, str], log: bool = False
) -> Chart:
    styles = styles_of(series, colours)
    data = [line(name, styles[name], p.step, p.value) for name, p in series.items()]
    positive = not any(np.any(points.value <= 0) for points in series.values())
    chart = _run_chart(data, styles, axis(title, log=log and positive))
    if gaps := [name for name, p in series.items() if not np.isfinite(p.value).all()]:
        chart.notes.append(f"Gaps stand for NaN or infinite values in {', '.join(gaps)}.")
    return chart


def _run_chart(data: list[Json], styles: Styles, y: Json) -> Chart:
    if not any(trace["x"].size for trace in data):
        return Chart(notes=["Nothing has been recorded yet."])
    panel = Panel("", data, layout(axis("Steps"), y), refines=True)
    return Chart([panel], legend(styles, styles) if len(styles) > 1 else [])

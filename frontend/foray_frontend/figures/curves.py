"""Learning curves: of groups, one panel per task, and of one run."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from foray.comparisons.notes import gathered
from foray.comparisons.schemas import Curve, Curves, TaskOut
from foray.records import Points
from foray.text.wording import listed, plural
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
    scatter,
)
from foray_frontend.figures.palette import GREY, Style, Styles, styles_of

LEVELS = {"human": "Human", "random": "Random", "ddqn_plus": "DDQN⁺", "optimal": "Optimal"}
_LEVEL_STYLES = {f"{name} level": Style(GREY, at + 1) for at, name in enumerate(LEVELS.values())}
_SAID_OTHERWISE = {"no_data", "provisional"}
_ZOOM = " Drag to zoom, and double-click to zoom out."
_RAGGED_SHARE = 0.02
_BANDS = {
    "ci": "a 95% interval (Student's t)",
    "std": "±1 standard deviation",
    "minmax": "their range",
}


def learning_curves(report: Curves, styles: Styles, *, log: bool, levels: Collection[str]) -> Chart:
    drawn = [_without_ragged_end(curve) for curve in report.items if curve.x]
    panels = []
    for task in report.tasks:
        if curves := [curve for curve in drawn if curve.task == task.task]:
            x, y = axis(AXIS_TITLES[curves[0].axis]), axis(metric_title(report.metric), log=log)
            data = _levels(task, levels, curves) if report.metric == "return" else []
            data += _traces(curves, styles)
            figure = data, layout(x, y if log else y | _near_lines(data))
            panels.append(Panel(task.task, *figure, _seeds(curves), task.task, refines=True))
    shown = {trace["legendgroup"] for panel in panels for trace in panel.data}
    keys = legend(styles, shown) + legend(_LEVEL_STYLES, shown)
    notes = _notes(report, drawn)
    return Chart(panels, keys, notes, caption=[note.removesuffix(_ZOOM) for note in notes])


def _without_ragged_end(curve: Curve) -> Curve:
    """Runs with one budget end their last episodes a few steps apart. The mean would leap there."""
    complete = len(curve.seeds) - curve.seeds[::-1].index(max(curve.seeds))
    if curve.x[complete - 1] < (1 - _RAGGED_SHARE) * curve.x[-1] + _RAGGED_SHARE * curve.x[0]:
        return curve
    columns = ("x", "mean", "low", "high", "seeds")
    return curve.model_copy(update={name: getattr(curve, name)[:complete] for name in columns})


def _traces(curves: Sequence[Curve], styles: Styles) -> list[Json]:
    bands, runs, means = [], [], []
    for curve in curves:
        label, style = curve.label, styles[curve.label]
        bands += band(label, style, curve.x, curve.low, curve.high, len(curves))
        for run in curve.runs:
            thin = {"line": pen(style, 0.7), "opacity": 0.55, "hoverinfo": "all"}
            says = f"<b>%{{fullData.name}}</b>, run {run.run_id}<br>%{{y:,.4~r}} at %{{x}}"
            thin["hovertemplate"] = f"{says}<extra></extra>"
            runs.append(scatter(label, f"run {run.run_id}", run.x, run.y, **thin))
        mean = line(label, style, curve.x, curve.mean, says="%{y:,.4~r} (n = %{text})")
        means.append({**mean, "text": curve.seeds})
    return bands + runs + means


def _near_lines(data: Sequence[Json]) -> Json:
    """With two seeds an interval is ±12.7 standard errors, and would flatten every line."""
    heights = np.concatenate([trace["y"] for trace in data if "fill" not in trace])
    heights = heights[np.isfinite(heights)]
    if not heights.size or not (room := 0.3 * np.ptp(heights)):
        return {}
    return {"autorangeoptions": {"clipmin": heights.min() - room, "clipmax": heights.max() + room}}


def _levels(task: TaskOut, wanted: Collection[str], curves: Sequence[Curve]) -> list[Json]:
    ends = [min(curve.x[0] for curve in curves), max(curve.x[-1] for curve in curves)]
    traces = []
    for name in wanted:
        if (level := getattr(task.levels, name)) is not None:
            label = f"{LEVELS[name]} level"
            trace = line(label, _LEVEL_STYLES[label], ends, [level, level])
            traces.append({**trace, "line": pen(_LEVEL_STYLES[label], 1.3)})
    return traces


def _seeds(curves: Sequence[Curve]) -> str:
    counts = [len(curve.run_ids) for curve in curves]
    fewest = "" if min(counts) == max(counts) else f"{min(counts)}–"
    provisional = ", provisional" if any(curve.provisional for curve in curves) else ""
    return f"{fewest}{plural(max(counts), 'run')} each{provisional}"


def _notes(report: Curves, drawn: Sequence[Curve]) -> list[str]:
    said = gathered(
        (f"{curve.label} on {curve.task}", note)
        for curve in report.items
        for note in curve.notes
        if note.code not in {*_SAID_OTHERWISE, *(warning.code for warning in report.warnings)}
    )
    notes = [f"{note.message}." for note in said]
    if not drawn:
        missing = "an episode" if report.metric == "return" else f"a value of {report.metric}"
        if any(note.code == "frames_unknown" for curve in report.items for note in curve.notes):
            return notes or ["No run can be placed on this axis."]
        return notes or [f"No run has recorded {missing} yet. Curves appear as soon as one does."]
    how = "Each line is the mean over runs"
    if (window := max(curve.window for curve in drawn)) > 1:
        how += f" of the last {window:,} {'episodes' if report.metric == 'return' else 'values'}"
    if report.band in _BANDS:
        how += f", and its band is {_BANDS[report.band]}"
    waiting = [task.task for task in report.tasks if all(c.task != task.task for c in drawn)]
    if waiting:
        notes.append(f"Nothing to draw yet for {listed(waiting)}.")
    return [f"{how}.{_ZOOM}", *notes]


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

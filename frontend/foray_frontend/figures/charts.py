"""What plots.js draws: a legend over titled panels. And the parts that panels share."""

import hashlib
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foray.comparisons.schemas import Trace
from foray_frontend.figures.palette import GREY, Style, Styles

Json = dict[str, Any]

AXIS_TITLES = {
    "steps": "Steps",
    "frames": "Frames",
    "episodes": "Episodes",
    "time": "Wall time (seconds)",
    "share": "Share of each task's horizon",
}
_LONGEST_TICK = 40


@dataclass
class Panel:
    title: str
    data: list[Json]
    layout: Json
    note: str = ""
    task: str | None = None
    """Makes the title a link to that task's areas, as a trace's `customdata` does a point."""
    refines: bool = False
    """Whether a zoom should ask for the visible range again."""


@dataclass
class Chart:
    panels: list[Panel] = field(default_factory=list)
    legend: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    panel_width: int = 252
    """The narrowest that a panel should be, in pixels."""
    caption: list[str] = field(default_factory=list)
    """What a saved picture says of itself, since it travels without the page."""


def legend(styles: Styles, labels: Iterable[str]) -> list[Json]:
    shown = set(labels)
    return [
        {"label": label, "colour": style.colour, "dashes": style.dashes}
        for label, style in styles.items()
        if label in shown
    ]


def plain(text: str) -> str:
    """Plotly reads tags and entities in text."""
    return html.escape(text, quote=False)


def numbers(values: ArrayLike | Sequence[float | None]) -> NDArray[np.float64]:
    """NaN and infinities travel as null, which Plotly draws as a gap."""
    return np.ascontiguousarray(values, dtype=np.float64)


def metric_title(metric: str) -> str:
    return "Return" if metric == "return" else metric


def axis(title: str = "", *, log: bool = False, **more: Any) -> Json:
    """Its greys are translucent, so that they suit both themes."""
    return {
        "title": {"text": plain(title), "standoff": 6},
        "type": "log" if log else "linear",
        "automargin": True,
        "zeroline": False,
        "gridcolor": "rgba(134,142,152,0.16)",
        "showline": True,
        "linecolor": "rgba(134,142,152,0.55)",
        "ticklabelstandoff": 3,
        "minorloglabels": "complete",
        # 1.2M reads well, but 100μ does not.
        "tickformatstops": [{"dtickrange": [None, 0.0009], "value": "~g"}],
        **({"exponentformat": "power", "nticks": 4} if log else {}),
        **more,
    }


def names_axis(names: Sequence[str], **more: Any) -> Json:
    """A name at each of 0, 1, 2…, top down. A category axis would read `1e-3` as a number."""
    half = _LONGEST_TICK // 2
    short = [n if len(n) <= _LONGEST_TICK else f"{n[: half - 1]}…{n[-half:]}" for n in names]
    ticks = {"tickvals": list(range(len(names))), "ticktext": [plain(name) for name in short]}
    fixed = {"range": [len(names) - 0.4, -0.6], "fixedrange": True, "showgrid": False}
    return axis(**{**ticks, **fixed, "showline": False, **more})


def width_beside(names: Iterable[str]) -> int:
    """A panel's width that leaves a plot room beside a `names_axis`."""
    return 250 + 6 * min(max(map(len, names)), _LONGEST_TICK)


def layout(x: Json, y: Json, **more: Any) -> Json:
    return {
        "xaxis": x,
        "yaxis": y,
        "font": {"size": 11},
        "title": {"font": {"size": 11}},
        "margin": {"l": 46, "r": 10, "t": 6, "b": 36},
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "#262b33", "font": {"color": "#fff"}, "align": "left"},
        **more,
    }


def rule(along: str, at: float) -> Json:
    """A reference line across the panel, at a value of the axis `along`."""
    across = "y" if along == "x" else "x"
    return {
        "type": "line",
        f"{along}0": at,
        f"{along}1": at,
        f"{across}0": 0,
        f"{across}1": 1,
        f"{across}ref": "paper",
        "line": {"color": GREY, "width": 1, "dash": "dot"},
    }


def scatter(label: str, part: str, x: Any, y: Any, **more: Any) -> Json:
    """One `part` of what the legend calls `label`."""
    return {
        "type": "scatter",
        "uid": hashlib.blake2b(f"{part} {label}".encode(), digest_size=6).hexdigest(),
        "name": plain(label),
        "legendgroup": label,
        "x": numbers(x),
        "y": numbers(y),
        "mode": "lines",
        "hoverinfo": "skip",
        **more,
    }


def pen(style: Style, width: float = 1.8) -> Json:
    dash = ",".join(f"{length}px" for length in style.dashes) or "solid"
    return {"color": style.colour, "width": width, "dash": dash}


def line(label: str, style: Style, x: Any, y: Any, *, says: str = "%{y:,.4~r}") -> Json:
    """`says` is Plotly's template for a point. The label never goes into a template itself."""
    trace = scatter(label, "line", x, y, line=pen(style), hoverinfo="all")
    trace["hovertemplate"] = f"<b>%{{fullData.name}}</b><br>{says} at %{{x}}<extra></extra>"
    # A point between two gaps has no line to lie on.
    finite = np.pad(np.isfinite(trace["y"]), 1)
    alone = finite[1:-1] & ~finite[:-2] & ~finite[2:]
    if alone.any():
        trace |= {"mode": "lines+markers", "marker": {"size": 6 * alone, "line": {"width": 0}}}
    return trace


def band(label: str, style: Style, x: Any, low: Any, high: Any, crowd: int = 1) -> list[Json]:
    """An outline for each stretch that has an interval. It is fainter in a `crowd` of bands."""
    x, low, high = numbers(x), numbers(low), numbers(high)
    known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    if not known.size:
        return []
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    xs = np.concatenate([np.r_[x[at], x[at][::-1], np.nan] for at in stretches])
    ys = np.concatenate([np.r_[low[at], high[at][::-1], np.nan] for at in stretches])
    look = {"fill": "toself", "fillcolor": style.tint(min(0.16, 0.9 / crowd)), "line": {"width": 0}}
    return [scatter(label, "band", xs, ys, **look)]


def banded(traces: Sequence[Trace], styles: Styles, says: str) -> list[Json]:
    """All bands lie under all lines."""
    crowd = len(traces)
    bands = [b for t in traces for b in band(t.label, styles[t.label], t.x, t.low, t.high, crowd)]
    return bands + [line(t.label, styles[t.label], t.x, t.value, says=says) for t in traces]

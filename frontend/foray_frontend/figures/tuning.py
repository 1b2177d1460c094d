"""How searches went: the best so far, the expected best, and the result against each parameter."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from foray.text.values import spell, spell_params
from foray.tuning.schemas import TunedAgent, TuningReport
from foray_frontend.figures.charts import (
    Chart,
    Json,
    Panel,
    axis,
    layout,
    legend,
    line,
    plain,
    scatter,
)
from foray_frontend.figures.palette import Style, Styles

_NOTHING = "Nothing to draw until a trial has ended."


def best_so_far(report: TuningReport, styles: Styles) -> Chart:
    def traces(agent: TunedAgent) -> list[Json]:
        style = styles[agent.label]
        ended = [trial.number for trial in agent.trials if trial.value is not None or trial.error]
        steps = line(agent.label, style, ended, agent.best_so_far)
        steps["line"]["shape"] = "hv"
        return [_dots(agent, style, [trial.number for trial in agent.trials], 0.4), steps]

    return _by_task(report, styles, "Trial", traces)


def expected_best(report: TuningReport, styles: Styles) -> Chart:
    def traces(agent: TunedAgent) -> list[Json]:
        budgets = range(1, len(agent.expected_best) + 1)
        return [line(agent.label, styles[agent.label], budgets, agent.expected_best)]

    return _by_task(report, styles, "Budget in trials", traces)


def against_parameters(report: TuningReport, styles: Styles) -> Chart:
    """All panels share the range of their values, so that a flat one looks flat."""
    values = [t.value for agent in report.agents for t in agent.trials if t.value is not None]
    if not values:
        return Chart(notes=[_NOTHING])
    margin = 0.08 * (max(values) - min(values)) or 0.5
    y = _value_axis(report, range=[min(values) - margin, max(values) + margin])
    panels = []
    for agent in report.agents:
        for name, space in agent.space.items():
            x, places = _parameter_axis(name, space, [t.params[name] for t in agent.trials])
            dots = _dots(agent, styles[agent.label], places, 0.75)
            panels.append(Panel(f"{agent.title}: {name}", [dots], layout(x, y)))
    return Chart(panels, legend(styles, styles))


def _by_task(
    report: TuningReport, styles: Styles, along: str, traces: Callable[[TunedAgent], list[Json]]
) -> Chart:
    data: dict[str, list[Json]] = defaultdict(list)
    for agent in report.agents:
        if agent.best_so_far:
            data[agent.task or ""] += traces(agent)
    trials = report.tuning.trials if report.tuning else 1
    x = axis(along, range=[0.5, trials + 0.5], dtick=1 if trials < 10 else None)
    panels = [Panel(task, own, layout(x, _value_axis(report))) for task, own in data.items()]
    return Chart(panels, legend(styles, styles), [] if panels else [_NOTHING])


def _value_axis(report: TuningReport, **more: Any) -> Json:
    return axis(f"Scaled {report.tuning.objective if report.tuning else ''}", **more)


def _parameter_axis(name: str, space: Any, values: Sequence[Any]) -> tuple[Json, Sequence[float]]:
    """The axis, and each value's place on it. A list's values are spaced evenly."""
    if not isinstance(space, list):
        # The whole space, so that a winner at an end of it can be seen to be there.
        low, high = (math.log10(space[e]) if space["log"] else space[e] for e in ("low", "high"))
        margin, decades = 0.06 * (high - low), space["log"] and 1 <= high - low <= 4
        ends = [low - margin, high + margin]
        return axis(name, log=space["log"], range=ends, dtick=1 if decades else None), values
    ticks: Json = {"tickvals": [*range(len(space))], "ticktext": [plain(spell(v)) for v in space]}
    return axis(name, range=[-0.5, len(space) - 0.5], **ticks), [*map(space.index, values)]


def _dots(agent: TunedAgent, style: Style, x: Sequence[float], opacity: float) -> Json:
    """A dot for each trial that has a value, and a star for the winner."""
    won = [trial.number == agent.chosen_trial for trial in agent.trials]
    marker = {
        "color": style.colour,
        "size": [13 if best else 6 for best in won],
        "symbol": ["star" if best else style.symbol for best in won],
        "opacity": [1 if best else opacity for best in won],
        "line": {"width": 0},
    }
    return scatter(
        agent.label,
        "trials",
        x,
        [trial.value for trial in agent.trials],
        mode="markers",
        marker=marker,
        text=[plain(f"Trial {t.number}: {spell_params(t.params)}") for t in agent.trials],
        hoverinfo="all",
        hovertemplate="<b>%{fullData.name}</b><br>%{text}<br>%{y:.4~r}<extra></extra>",
    )

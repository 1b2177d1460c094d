"""Which of a run's metrics share a chart, and what the chart is called."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

POSTERIOR = "posterior/"

_PER_ACTION = re.compile(rf"({POSTERIOR}.+)/(\d{{1,4}})")
# By a metric's name, with /* where it has one series for each action: title, and logarithmic axis.
_KNOWN = {
    "posterior/deviation/*": ("Predictive standard deviation", True),
    "posterior/count/*": ("Transitions in the regression", False),
    "posterior/trace/*": ("Trace of the covariance", True),
    "posterior/log_det/*": ("Log-determinant of the covariance", False),
    "posterior/mean_norm/*": ("Norm of the mean weights", False),
    "posterior/coverage": ("Returns inside the predicted interval", False),
    "posterior/overrule_share": ("How often a draw overrules the mean", False),
    "posterior/return_error": ("Realised less predicted return", False),
    "posterior/mean_shift": ("Shift of the mean at a rebuild", False),
    "posterior/deviation": ("Mean predictive standard deviation", True),
    "posterior/optimism": ("Optimism of the estimated value", False),
    "posterior/transition_width": ("Confidence width of the transitions", True),
    "posterior/reward_width": ("Confidence width of the rewards", True),
    "posterior/transition_log_det": ("Log-determinant, transitions", False),
    "posterior/reward_log_det": ("Log-determinant, rewards", False),
    "posterior/design_log_det": ("Log-determinant of the design", False),
}
_COVERAGES = {"posterior/coverage": 95, "posterior/coverage_80": 80, "posterior/coverage_50": 50}


@dataclass
class Chart:
    key: str
    title: str
    log: bool
    metrics: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


def charts_of(metrics: Iterable[str], action_names: Sequence[str]) -> list[Chart]:
    """The well-known charts first, then the others by name."""
    charts: dict[str, Chart] = {}
    for key, _, metric, name in sorted(_place(metric, action_names) for metric in metrics):
        title, log = _KNOWN.get(key, (key.removesuffix("/*"), False))
        chart = charts.setdefault(key, Chart(key, title, log))
        chart.metrics.append(metric)
        if name:
            chart.names.append(name)
    return [charts.pop(key) for key in _KNOWN if key in charts] + list(charts.values())


def _place(metric: str, action_names: Sequence[str]) -> tuple[str, int, str, str]:
    """A metric's chart, its order there, the metric, and its name in the legend if it needs one."""
    if level := _COVERAGES.get(metric):
        return "posterior/coverage", -level, metric, f"{level}% interval"
    if parts := _PER_ACTION.fullmatch(metric):
        action = int(parts[2])
        name = action_names[action] if action < len(action_names) else str(action)
        return f"{parts[1]}/*", action, metric, f"action {name}" if name.isdigit() else name
    return metric, 0, metric, ""

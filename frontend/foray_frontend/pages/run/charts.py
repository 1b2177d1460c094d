"""Which of a run's metrics share a chart, and what the chart is called."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

POSTERIOR = "posterior/"

_PER_ACTION = re.compile(rf"({POSTERIOR}.+)/(\d{{1,4}})")
# By a metric's name, with /* where it has one series for each action: title, and logarithmic axis.
_KNOWN = {
    "posterior/deviation/*": ("Predictive standard deviation, by action", True),
    "posterior/overrule_share": ("Share of states where a draw overrules the mean", False),
    "posterior/count/*": ("Transitions in the regression, by action", False),
    "posterior/trace/*": ("Trace of the covariance, by action", True),
    "posterior/log_det/*": ("Log-determinant of the covariance, by action", False),
    "posterior/mean_norm/*": ("Norm of the mean weights, by action", False),
    "posterior/deviation": ("Mean predictive standard deviation", True),
    "posterior/optimism": ("Optimism of the estimated value", False),
    "posterior/transition_width": ("Confidence width of the transitions", True),
    "posterior/reward_width": ("Confidence width of the rewards", True),
    "posterior/transition_log_det": ("Log-determinant of the transitions' design", False),
    "posterior/reward_log_det": ("Log-determinant of the rewards' design", False),
    "posterior/design_log_det": ("Log-determinant of the design", False),
}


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
    for key, action, metric in sorted(map(_place, metrics)):
        chart = charts.setdefault(
            key, Chart(key, *_KNOWN.get(key, (key.removesuffix("/*"), False)))
        )
        chart.metrics.append(metric)
        if action >= 0:
            named = action < len(action_names) and not action_names[action].isdigit()
            chart.names.append(action_names[action] if named else f"action {action}")
    return [charts.pop(key) for key in _KNOWN if key in charts] + list(charts.values())


def _place(metric: str) -> tuple[str, int, str]:
    parts = _PER_ACTION.fullmatch(metric)
    return (f"{parts[1]}/*", int(parts[2]), metric) if parts else (metric, -1, metric)

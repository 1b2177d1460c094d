"""One run's series, ready to plot."""

import numpy as np
from sqlalchemy.orm import Session

from foray.analysis.curves import Polyline, exponential_mean
from foray.errors import NotFound, unknown
from foray.records import Points
from foray.runs.tables import Run
from foray.series.lookup import Series, find_series
from foray.series.measure import View, excerpt, outlines
from foray.series.packing import metric_key
from foray.series.queries import RETURN, SeriesQuery
from foray.series.read import metric_names

__all__ = ["SeriesQuery", "series"]


def series(session: Session, run: Run, query: SeriesQuery) -> Points:
    """Smoothed over the whole run, then cut to the range, then reduced."""
    series = _find(session, run.id, query)
    if series is None:
        return Points(np.empty(0, np.int64), np.empty(0))
    window = 1 if run.already_means and series.key == query.phase else query.window
    start, end = query.bounds
    view = View(series, window, 0 if query.smoothing else start, end)
    curve = next(outlines(session, [view]))
    if query.smoothing:
        curve = Polyline(curve.x, exponential_mean(curve.y, query.smoothing))
    curve = excerpt(curve, start, end, query.max_points)
    return Points(curve.x.astype(np.int64), curve.y)


def _find(session: Session, run_id: int, query: SeriesQuery) -> Series | None:
    episodes = [query.phase] if query.metric == RETURN else []
    for key in (*episodes, metric_key(query.metric)):
        if found := find_series(session, [run_id], key):
            return found[run_id]
    if episodes:
        return None
    known = [RETURN, *metric_names(session, [run_id])]
    raise NotFound(unknown("metric", query.metric, known), field="metric")

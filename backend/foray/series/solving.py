"""Whether runs had solved their task, without which a time to solve is only a lower bound."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from foray.series.lookup import find_series
from foray.series.measure import Probe, measure
from foray.series.packing import metric_key
from foray.series.queries import SOLVED, TIMES_TO_SOLVE


def lower_bounds(session: Session, metric: str, probes: Sequence[Probe]) -> list[bool]:
    """For each probe of `metric`, whether its last value is a time to solve that had not come."""
    if metric not in TIMES_TO_SOLVE:
        return [False] * len(probes)
    series = find_series(session, [probe.series.run_id for probe in probes], metric_key(SOLVED))
    asked = {
        index: Probe(own, np.minimum(probe.steps[-1:], own.last_step), 1)
        for index, probe in enumerate(probes)
        if (own := series.get(probe.series.run_id))
    }
    readings = zip(asked, measure(session, [*asked.values()]), strict=True)
    unsolved = {index for index, reading in readings if reading.curve[0] < 1}
    return [index in unsolved for index in range(len(probes))]

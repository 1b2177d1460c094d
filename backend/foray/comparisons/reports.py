"""Every report, kept until a run behind it changes. Callers share them, so none may alter one."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from cachetools import LRUCache
from sqlalchemy.orm import Session

from foray.comparisons import courses, grids, tables
from foray.comparisons.across import Ground, make_aggregates
from foray.comparisons.curves import curves as make_curves
from foray.comparisons.outcomes import measure_groups
from foray.comparisons.parameters import parameters as make_parameters
from foray.comparisons.queries import ComparisonQuery, CurvesQuery, PaperQuery, Selection
from foray.comparisons.rows import make_rows
from foray.comparisons.schemas import Comparison, PaperTables, Report
from foray.runs.search import revision_of

Q = TypeVar("Q", bound=Selection)
R = TypeVar("R", bound=Report)

_CACHE_BYTES = 32 * 2**20
"""Measured as JSON. The objects take about twice that."""


class _Kept(NamedTuple):
    revision: str
    report: Report
    size: int


_cache: LRUCache[Any, _Kept] = LRUCache(_CACHE_BYTES, getsizeof=lambda kept: kept.size)
_cache_lock = threading.Lock()
# A page asks for one report several times at once. The later calls wait for the first.
_turns = [threading.Lock() for _ in range(64)]


def _cached(make: Callable[[Session, Q], R], asks: type[Q]) -> Callable[[Session, Q], R]:
    def report(session: Session, query: Q) -> R:
        question = query.model_dump_json(include=set(asks.model_fields))
        key = make, session.get_bind().engine.url, question
        revision = revision_of(session, query)
        with _turns[hash(key) % len(_turns)]:
            with _cache_lock:
                kept = _cache.get(key)
            if kept is None or kept.revision != revision:
                made = make(session, query)
                kept = _Kept(revision, made, len(question) + len(made.model_dump_json()))
                if kept.size <= _CACHE_BYTES:
                    with _cache_lock:
                        _cache[key] = kept
        return cast(R, kept.report)

    return report


def _compare(session: Session, query: ComparisonQuery) -> Comparison:
    lineup = grids.lines(session, query)
    baseline = lineup.baseline(query.baseline)
    outcomes = measure_groups(session, lineup)
    ground = Ground(lineup, outcomes, baseline)
    return Comparison(
        **lineup.report(*ground.warnings()),
        baseline=baseline,
        rows=make_rows(session, lineup, outcomes, baseline),
        aggregates=make_aggregates(ground),
    )


curves = _cached(make_curves, CurvesQuery)
comparison = _cached(_compare, ComparisonQuery)
areas = _cached(courses.areas, ComparisonQuery)
progress = _cached(courses.progress, ComparisonQuery)
profiles = _cached(courses.profiles, ComparisonQuery)
sensitivity = _cached(grids.sensitivity, Selection)
parameters = _cached(make_parameters, Selection)


def paper_tables(session: Session, query: PaperQuery) -> PaperTables:
    return tables.paper_tables(comparison(session, query), query.published)

"""Writing the plain rows, in one statement a batch."""

from collections.abc import Mapping

import numpy as np
import orjson
from sqlalchemy.orm import Session

from foray.infra.db import on_postgres
from foray.records import Episodes, Floats, Integers, Phase, Points

_ROWS_PER_STATEMENT = 250


def insert_episodes(session: Session, run_id: int, phase: Phase, new: Episodes) -> None:
    into = 'INSERT INTO episodes (run_id, phase, "index", step, "return", length, elapsed)'
    lengths = new.length.round()
    columns: list[Integers | Floats] = [new.index, new.step, new.returns, lengths, new.elapsed]
    if on_postgres(session):
        session.connection().exec_driver_sql(
            f"{into} SELECT %s, %s, unnest(%s::int8[]), unnest(%s::int8[]), "
            "unnest(%s::float8[]), unnest(%s::float8[]), unnest(%s::float8[])",
            (run_id, phase, *map(_array, columns)),
        )
    else:
        # SQLite stores NaN as NULL, and a whole float in an integer column as an integer.
        _insert_on_sqlite(session, into, run_id, phase, columns)


def insert_metrics(session: Session, run_id: int, new: Mapping[str, Points]) -> None:
    into = "INSERT INTO metrics (run_id, name, step, value)"
    if on_postgres(session):
        which = np.arange(1, len(new) + 1).repeat([len(points) for points in new.values()])
        steps = np.concatenate([points.step for points in new.values()])
        values = np.concatenate([points.value for points in new.values()])
        spelt = _array(values) if np.isfinite(values).all() else f"{{{str(values.tolist())[1:-1]}}}"
        session.connection().exec_driver_sql(
            f"{into} SELECT %s, (%s::text[])[unnest(%s::int4[])], "
            "unnest(%s::int8[]), unnest(%s::float8[])",
            (run_id, list(new), _array(which), _array(steps), spelt),
        )
    else:
        for name, points in new.items():
            _insert_on_sqlite(session, into, run_id, name, [points.step, points.value])


def _insert_on_sqlite(
    session: Session, into: str, run_id: int, name: str, columns: list[Integers | Floats]
) -> None:
    """Many rows to a statement, which binds the run and the name once for them all."""
    width = len(columns)
    values = np.column_stack(columns).ravel().tolist()
    step = _ROWS_PER_STATEMENT * width
    for start in range(0, len(values), step):
        some = values[start : start + step]
        statement = _statement(into, width, len(some) // width)
        session.connection().exec_driver_sql(statement, (run_id, name, *some))


def _statement(into: str, width: int, rows: int) -> str:
    row = f"({', '.join('?' * width)})"
    return f"{into} SELECT ?, ?, * FROM (VALUES {', '.join([row] * rows)})"


def _array(column: Integers | Floats) -> str:
    """A Postgres array in which NaN is NULL. The driver is many times slower at spelling lists."""
    spelt = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
    return f"{{{spelt[1:-1].decode()}}}"

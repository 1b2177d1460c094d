"""Finding packed series, and fetching their blocks for many runs at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Engine, Row, bindparam, event, select
from sqlalchemy.orm import Session

from foray.series.packing import BLOCK, LEAD, Digest, Stretch, unpack, unpack_block
from foray.series.tables import BLOCK_IDS, blocks, series

Part = Literal["sketch", "envelope"]
_DIGEST_ROWS = {"directory": 3, "sketch": 2, "envelope": 2}
_BLOCKS_PER_QUERY = 256
_BINARY = {"binary_results": True}
_CURVE_BLOCKS = select(blocks.c.id, blocks.c.curve).where(blocks.c.id.in_(bindparam("ids")))
_WHOLE_BLOCKS = _CURVE_BLOCKS.add_columns(blocks.c.extras)


@event.listens_for(Engine, "do_execute")
def _ask_for_binary(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
    """Postgres would spell each byte in hexadecimal, which doubles the cost of a read."""
    if context.dialect.name != "postgresql" or "binary_results" not in context.execution_options:
        return False
    cursor.execute(statement, parameters, binary=True)
    return True


@dataclass(frozen=True, slots=True)
class Head:
    """A series that has points."""

    id: int
    run_id: int
    key: str
    points: int
    first_step: int
    last_step: int
    digest: Digest

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> "Head":
        stored = row._asdict()
        parts = {k: unpack(stored[k], rows) for k, rows in _DIGEST_ROWS.items() if k in stored}
        names = "id", "run_id", "key", "points", "first_step", "last_step"
        return cls(**{name: stored[name] for name in names}, digest=Digest(**parts))

    def span(self, start: float = 0, end: float = np.inf, window: int = 1) -> "Span":
        """The blocks that give the curve with this window from step `start` to `end`."""
        earlier = -(-(window - LEAD) // BLOCK)
        first = max(self.digest.block_at(start) - earlier, 0) if start > 0 else 0
        return Span(self.id, first, self.digest.block_at(end))


class Span(NamedTuple):
    series_id: int
    first_block: int
    last_block: int

    @property
    def ids(self) -> range:
        base = self.series_id * BLOCK_IDS
        return range(base + self.first_block, base + self.last_block + 1)


def find_heads(
    session: Session, run_ids: Sequence[int], key: str, parts: Sequence[Part] = ()
) -> dict[int, Head]:
    """By run. Parts of the digest that are not asked for stay empty, and blocks stand in."""
    skipped = {"sketch", "envelope"}.difference(parts)
    columns = [column for column in series.c if column.name not in skipped]
    rows = session.execute(
        select(*columns)
        .execution_options(**_BINARY)
        .where(series.c.run_id.in_(run_ids), series.c.key == key)
    )
    return {row.run_id: Head.of(row) for row in rows}


def find_tails(session: Session, *wanted: ColumnElement[bool]) -> dict[str, tuple[Head, Stretch]]:
    """By key, some series of one run, each whole in its digest and with its last block."""
    tail_id = series.c.id * BLOCK_IDS + series.c.points // BLOCK
    query = select(series, blocks.c.curve, blocks.c.extras).join(blocks, blocks.c.id == tail_id)
    return {
        row.key: (Head.of(row), Stretch(row.points // BLOCK, unpack_block(row.curve, row.extras)))
        for row in session.execute(query.where(*wanted), execution_options=_BINARY)
    }


def fetch(session: Session, spans: Sequence[Span], *, extras: bool = False) -> Iterator[Stretch]:
    """Each span's points, in order. Only a few megabytes, or one span, are held at a time."""
    query = _WHOLE_BLOCKS if extras else _CURVE_BLOCKS
    for batch in _batches(spans):
        ids = sorted({block for span in batch for block in span.ids})
        found = {}
        for start in range(0, len(ids), _BLOCKS_PER_QUERY):
            some = ids[start : start + _BLOCKS_PER_QUERY]
            rows = session.connection().execute(query, {"ids": some}, execution_options=_BINARY)
            found.update({block: unpack_block(*packed) for block, *packed in rows})
        for span in batch:
            first, *rest = (found[block] for block in span.ids)
            joined = np.hstack([first, *(block[:, LEAD:] for block in rest)]) if rest else first
            yield Stretch(span.first_block, joined)


def _batches(spans: Sequence[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        if batch and size + len(span.ids) > _BLOCKS_PER_QUERY:
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += len(span.ids)
    yield batch

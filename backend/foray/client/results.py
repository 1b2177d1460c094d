"""Answers that can also be had as data frames."""

import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from foray.comparisons import schemas
from foray.records.folder import restore_cell
from foray.runs.schemas import RunOut

if TYPE_CHECKING:
    from pandas import DataFrame


class Runs(list[RunOut]):
    """A list of runs, as `Client.runs` gives it."""

    def to_frame(self) -> "DataFrame":
        """A row for each run, with columns such as ``params.learning_rate``."""
        import pandas

        if not self:
            return pandas.DataFrame(columns=list(RunOut.model_fields))
        return pandas.json_normalize([run.model_dump() for run in self])


class Comparison(schemas.Comparison):
    """What `Client.compare` gives: `rows` for each task and label, and `aggregates`."""

    def to_frame(self, table: Literal["rows", "aggregates"] = "rows") -> "DataFrame":
        """An estimate is three columns, such as ``auppr``, ``auppr_low`` and ``auppr_high``.

        Each row has its `notes`. What holds for all is in the frame's ``attrs``.
        """
        if table == "aggregates":
            return _with_basis(_flat(schemas.Aggregate, self.aggregates), self)
        return _with_basis(_flat(schemas.Row, self.rows), self)


class Curves(schemas.Curves):
    """What `Client.curves` gives. Its `items` hold a mean curve for each task and label."""

    def to_frame(self) -> "DataFrame":
        """A row for each point of each curve."""
        import pandas

        rows = [
            (curve.task, curve.label, *point, curve.axis)
            for curve in self.items
            for point in zip(curve.x, curve.mean, curve.low, curve.high, curve.seeds, strict=True)
        ]
        numbers = dict.fromkeys(("x", "mean", "low", "high"), float)
        frame = pandas.DataFrame(rows, columns=["task", "label", *numbers, "seeds", "axis"])
        return _with_basis(frame.astype(numbers), self)


def _with_basis(frame: "DataFrame", report: schemas.Report) -> "DataFrame":
    frame.attrs = {"basis": report.basis, "warnings": [note.message for note in report.warnings]}
    return frame


def read_points(content: bytes) -> "DataFrame":
    """The server's CSV of episodes or metrics."""
    import pandas

    return pandas.read_csv(
        io.BytesIO(content),
        converters={"name": restore_cell},
        dtype=dict.fromkeys(("return", "elapsed", "value"), float),
        keep_default_na=False,
        na_values={column: ["", "NaN", "nan"] for column in ("length", "elapsed", "value")},
    )


_PARTS: dict[Any, dict[str, str]] = {
    schemas.Estimate | None: {"": "value", "_low": "low", "_high": "high"},
    schemas.SampleComplexity | None: {"": "steps", "_reached": "reached"},
}


def _flat(model: type[BaseModel], rows: Iterable[BaseModel]) -> "DataFrame":
    """The columns and their types are the same whichever figures are null."""
    import pandas

    dumped = [row.model_dump() for row in rows]
    columns: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        cells = [row[name] for row in dumped]
        if field.annotation in _PARTS:
            for suffix, part in _PARTS[field.annotation].items():
                columns[name + suffix] = pandas.Series([c and c[part] for c in cells], dtype=float)
        else:
            columns[name] = cells
    return pandas.DataFrame(columns)

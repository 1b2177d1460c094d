"""TensorBoard's event files. Those of one folder are one run, as in TensorBoard."""

import struct
import uuid
from array import array
from collections import defaultdict
from collections.abc import Iterator

import google_crc32c
import numpy as np
from fsspec.implementations.memory import MemoryFileSystem
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.types_pb2 import DT_DOUBLE, DT_FLOAT, DT_INT32, DT_INT64
from tensorboard.compat.tensorflow_stub import errors, pywrap_tensorflow

from foray.imports import configuration, limits
from foray.imports.drafts import Draft, Reading, Series, cut_off
from foray.imports.grouping import by_folder
from foray.imports.returns import SERIES_OVERRIDES, fill_from_series
from foray.imports.uploads import File, check_limit

TAKES = SERIES_OVERRIDES
_DTYPES = {DT_FLOAT: "<f", DT_DOUBLE: "<d", DT_INT32: "<i", DT_INT64: "<q"}
_FRAME_BYTES = 16
"""Around each event: its length and two checksums."""

# The same checksum in C. TensorBoard's own, in Python, takes a minute for a log with videos.
pywrap_tensorflow.crc32c = google_crc32c.value


def is_events(file: File) -> bool:
    return "tfevents" in file.name


def find(files: list[File]) -> Iterator[list[File]]:
    for folder in by_folder(files):
        if events := [file for file in folder if is_events(file)]:
            yield [*events, *configuration.beside(folder)]


def read(files: list[File], reading: Reading, *, optional: bool = False) -> Iterator[Draft]:
    """With `optional`, a log with no returns still gives a draft, for its metrics."""
    settings = configuration.beside(files[1:])
    # A file's name begins with the time at which it was opened.
    events = sorted((file for file in files if file not in settings), key=lambda file: file.name)
    draft = Draft(format="tensorboard", files=events, path=events[0].path.parent)
    if not (named := _scalars(draft)):
        for file in events:
            reading.skip(file, "holds no scalars")
        return
    draft.files = [*events, *settings]
    configuration.configure(draft, configuration.read_beside(files, reading), over_path=False)
    fill_from_series(draft, named, reading.overrides, optional=optional)
    yield draft


def _scalars(draft: Draft) -> dict[str, Series]:
    rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
    began, count = None, 0
    for file in draft.files:
        for event in _events(file, draft):
            began = event.wall_time if began is None else began
            for value in event.summary.value:
                if (number := _scalar(value)) is not None:
                    rows[value.tag].extend((event.step, number, event.wall_time - began))
                elif value.tag.startswith("hyperparameters") and value.tensor.string_val:
                    _add_hyperparameters(draft, value.tensor.string_val[0].decode(errors="replace"))
            count += len(event.summary.value) or 1
            check_limit(count, limits.MAX_ROWS, "events", file.path)
    draft.identity = f"started {began}"
    tables = {tag: np.reshape(row, (-1, 3)).T for tag, row in rows.items()}
    return {tag: Series(table[0], table[1], elapsed=table[2]) for tag, table in tables.items()}


def _scalar(value: Summary.Value) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    code = _DTYPES.get(tensor.dtype)
    if code and len(tensor.tensor_content) == struct.calcsize(code):
        return float(struct.unpack(code, tensor.tensor_content)[0])
    numbers = [*tensor.float_val, *tensor.double_val, *tensor.int_val, *tensor.int64_val]
    return float(numbers[0]) if code and len(numbers) == 1 else None


def _add_hyperparameters(draft: Draft, table: str) -> None:
    """CleanRL writes its arguments as a Markdown table."""
    cells = (line.strip("|").split("|", 1) for line in table.splitlines()[2:])
    values = {row[0]: configuration.python_value(row[1]) for row in cells if len(row) == 2}
    configuration.configure(draft, values)


def _events(file: File, draft: Draft) -> Iterator[Event]:
    content, at = file.read(), 0
    try:
        for record in _records(content):
            yield Event.FromString(record)
            at += len(record) + _FRAME_BYTES
    except DecodeError:
        raise file.error(f"the record at byte {at:,} is no event") from None
    except (errors.DataLossError, OverflowError) as error:
        # A crash of the machine may leave zeros where the end of the file should be.
        if "truncated" not in str(error) and content[at:].strip(b"\0"):
            cause = f"is damaged or no event file: the record at byte {at:,} fails its checksum"
            raise file.error(cause) from None
        draft.warnings.append(cut_off(file, "event"))


def _records(content: bytes) -> Iterator[bytes]:
    """TensorBoard reads only from a path, so it is given one in memory."""
    memory, path = MemoryFileSystem(), f"memory://{uuid.uuid4()}"
    memory.pipe(path, content)
    try:
        reader = pywrap_tensorflow.PyRecordReader_New(path)
        while True:
            reader.GetNext()
            yield reader.record()
    except errors.OutOfRangeError:
        return
    finally:
        memory.rm_file(path)

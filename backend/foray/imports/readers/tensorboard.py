"""TensorBoard's event files. Those of one folder are one run, as in TensorBoard."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from foray.imports import columns, limits
from foray.imports.drafts import Draft, Reading, Series, warning
from foray.imports.returns import is_counter, likely_returns, pick_returns
from foray.imports.uploads import File, check_limit

# The few fields of TensorFlow's event.proto that hold scalars and text, by their numbers there.
_MESSAGES = {
    "Event": {"wall_time": (1, "double"), "step": (2, "int64"), "summary": (5, "Summary")},
    "Summary": {"value": (1, "Value[]")},
    "Value": {"tag": (1, "bytes"), "simple_value": (2, "float"), "tensor": (8, "Tensor")},
    "Tensor": {
        "dtype": (1, "int32"),
        "content": (4, "bytes"),
        "float_val": (5, "float[]"),
        "double_val": (6, "double[]"),
        "int_val": (7, "int32[]"),
        "string_val": (8, "bytes[]"),
        "int64_val": (10, "int64[]"),
    },
}
_DTYPES = {1: "<f", 2: "<d", 3: "<i", 9: "<q"}
# CleanRL's and SB3's, which both log at the number of steps taken.
_TAGS_AT_STEPS = ("charts/episodic_return", "rollout/ep_rew_mean", "eval/mean_reward")


def is_events(file: File) -> bool:
    return "tfevents" in file.name


@cache
def event_class() -> Any:
    schema = descriptor_pb2.FileDescriptorProto(name="event.proto")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            label = kinds.LABEL_REPEATED if kind.endswith("[]") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if (kind := kind.removesuffix("[]")) in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))


def read(files: list[File], reading: Reading, *, optional: bool = False) -> Iterator[Draft]:
    """With `optional`, a log with no returns still gives a draft, for its metrics."""
    # A file's name begins with the time at which it was opened.
    files = sorted(files, key=lambda file: file.name)
    draft = Draft(format="tensorboard", files=files, path=files[0].path.parent)
    named = _scalars(draft)
    given = reading.overrides.tag
    if not named:
        for file in files:
            reading.skip(file, "holds no scalars")
        return
    if optional and not (given or likely_returns(named)):
        draft.metrics = named
    else:
        pick_returns(draft, named, given, "tag", reading.overrides)
    for name, series in named.items():
        if any(series is returns for returns in draft.returns.values()):
            draft.unit = "steps" if name in _TAGS_AT_STEPS else columns.axis_unit(name)
            draft.counter |= draft.unit is None and is_counter(series)
    yield draft


def _scalars(draft: Draft) -> dict[str, Series]:
    rows: dict[bytes, array[float]] = defaultdict(lambda: array("d"))
    began, count = None, 0
    for file in draft.files:
        for event in _events(file, draft):
            began = event.wall_time if began is None else began
            for value in event.summary.value:
                if (number := _scalar(value)) is not None:
                    rows[value.tag].extend((event.step, number, event.wall_time - began))
                elif value.tag.startswith(b"hyperparameters") and value.tensor.string_val:
                    _add_hyperparameters(draft, value.tensor.string_val[0].decode(errors="replace"))
            count += len(event.summary.value) or 1
            check_limit(count, limits.MAX_ROWS, "events", file.path)
    draft.identity = f"started {began}"
    tables = {tag.decode(errors="replace"): np.reshape(row, (-1, 3)).T for tag, row in rows.items()}
    return {tag: Series(table[0], table[1], elapsed=table[2]) for tag, table in tables.items()}


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    code = _DTYPES.get(tensor.dtype)
    if code and len(tensor.content) == struct.calcsize(code):
        return float(struct.unpack(code, tensor.content)[0])
    numbers = [*tensor.float_val, *tensor.double_val, *tensor.int_val, *tensor.int64_val]
    return float(numbers[0]) if code and len(numbers) == 1 else None


def _add_hyperparameters(draft: Draft, table: str) -> None:
    """CleanRL writes its arguments as a Markdown table."""
    cells = (line.strip("|").split("|", 1) for line in table.splitlines()[2:])
    values = {row[0]: _typed(row[1]) for row in cells if len(row) == 2}
    label, environment, seed = (values.pop(name, None) for name in ("exp_name", "env_id", "seed"))
    draft.label = label if isinstance(label, str) else None
    draft.environment = environment if isinstance(environment, str) else None
    draft.seed = seed if isinstance(seed, int) and seed >= 0 else None
    draft.params = values


def _typed(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return {"True": True, "False": False, "None": None}.get(text, text)


def checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def _events(file: File, draft: Draft) -> Iterator[Any]:
    """A record is a length, its checksum, an event and its checksum."""
    content, at, parse = file.read(), 0, event_class().FromString
    while at + 12 <= len(content):
        size = content[at : at + 8]
        end = at + 12 + int.from_bytes(size, "little")
        if checksum(size) != content[at + 8 : at + 12]:
            if content[at:].strip(b"\0"):
                raise file.error(f"is damaged or no event file: see byte {at:,}")
            break
        if end + 4 > len(content):
            break
        record = content[at + 12 : end]
        if checksum(record) != content[end : end + 4]:
            raise file.error(f"is damaged: the event at byte {at:,} fails its checksum")
        try:
            yield parse(record)
        except DecodeError:
            raise file.error(f"the record at byte {at:,} is no event") from None
        at = end + 4
    if at < len(content):
        cut = "left out its last event, which ends midway, as when a job is killed"
        draft.warnings.append(warning("cut_off", file, cut))

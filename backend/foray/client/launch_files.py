"""Reading a launch from a YAML or JSON file."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from foray.errors import InvalidInput, TooLarge

MAX_BYTES = 2**20
_MAX_VALUES = 200_000
_YAML = "tag:yaml.org,2002:"
_WHOLE = re.compile(r"[-+]?\d[\d_]*$")
_REAL = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$")
_TEXT_FIELDS = ("name", "label", "notes", "queue", "tags")


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does. In 1.1, `1e-4` is text, `010` is 8 and `1:30` is 90."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is not yaml.ScalarNode or not implicit[0]:
            return tag
        if _REAL.match(value):
            return _YAML + ("int" if _WHOLE.match(value) else "float")
        return _YAML + "str" if tag.removeprefix(_YAML) in ("int", "float", "timestamp") else tag

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        named = [(key.value, value) for key, value in node.value if isinstance(key.value, str)]
        for name, value in _unique(named).items():
            # `name: 2024` and `tags: [1.10]` mean what they say.
            items = value.value if isinstance(value, yaml.SequenceNode) else [value]
            for item in items if name in _TEXT_FIELDS else ():
                if item.tag.removeprefix(_YAML) in ("int", "float", "bool"):
                    item.tag = _YAML + "str"
        return node


def _whole_number(loader: _Loader, node: Any) -> int:
    mark = node.start_mark
    # In a list, `1,000` would be two numbers, and so would `0,001`.
    if re.fullmatch(r"\d,0\d", mark.buffer[max(mark.pointer - 2, 0) : mark.pointer + 2]):
        problem = "write numbers with no comma in them, such as 1000 or 0.001"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
    return int(node.value.replace("_", ""))


_Loader.add_constructor(_YAML + "int", _whole_number)


def read_launch(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise TooLarge(f"{path} is over {MAX_BYTES // 2**20} MiB, the limit for a launch")
    try:
        launch = _parse(content)
        _check_size(launch)
    except yaml.MarkedYAMLError as error:
        raise InvalidInput(f"{path}: {_explain(error)}") from None
    except yaml.reader.ReaderError as error:
        raise InvalidInput(f"{path} is not UTF-8 text, at byte {error.position}") from None
    except RecursionError:
        raise InvalidInput(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise InvalidInput(f"{path}: {error}") from None
    if not isinstance(launch, dict):
        raise InvalidInput(f"{path} must hold fields such as `agents:` and `environments:`")
    # A field with nothing after its colon is as good as left out.
    return {str(name): value for name, value in launch.items() if value is not None}


def remove_budgets(launch: dict[str, Any]) -> None:
    """Make way for a budget that replaces the launch's own and those of its environments."""
    environments = launch.get("environments")
    for part in (launch, *(environments if isinstance(environments, list) else ())):
        if isinstance(part, dict):
            part.pop("steps", None)
            part.pop("episodes", None)


def _parse(content: bytes) -> Any:
    # JSON is YAML, except that it may be indented with tabs.
    try:
        return json.loads(content, object_pairs_hook=_unique)
    except (json.JSONDecodeError, UnicodeDecodeError):
        return yaml.load(content, _Loader)


def _explain(error: yaml.MarkedYAMLError) -> str:
    """The cause often lies in the line before, and may be a tab or space that does not show."""
    cause = ", ".join(filter(None, (error.context, error.problem)))
    mark = error.problem_mark
    if mark is None or mark.buffer is None:
        return cause
    lines = mark.buffer.rstrip("\0").splitlines()[max(mark.line - 1, 0) : mark.line + 1]
    return f"line {mark.line + 1}: {cause}, near {' and '.join(repr(line[:60]) for line in lines)}"


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{name!r} is given twice in one place")
        found[name] = value
    return found


def _check_size(launch: Any) -> None:
    """Aliases can make a short file stand for a huge or endless value."""
    waiting, count = [launch], 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            count += len(value)
            waiting += value.values() if isinstance(value, dict) else value
        if count > _MAX_VALUES:
            raise ValueError(f"it holds over {_MAX_VALUES:,} values")

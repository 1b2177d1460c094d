"""YAML as plain data. Tags, such as RL Zoo's !!python/object, are never looked up."""

from collections.abc import Iterator
from typing import Any

import yaml

from foray.imports import limits
from foray.imports.uploads import File

_MOST_NODES = 20_000
_SCALARS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float"))


def read_mapping(file: File) -> dict[str, Any]:
    try:
        root = yaml.compose(file.text(limits.MAX_DESCRIPTION_BYTES), yaml.SafeLoader)
        # Aliases let a short file stand for a huge or endless value.
        value = root and _plain(root, iter(range(_MOST_NODES)))
    except (yaml.YAMLError, RecursionError, ValueError, KeyError) as error:
        raise file.error(f"is not plain YAML: {' '.join(str(error).split())[:200]}") from None
    return value if isinstance(value, dict) else {}


def _plain(node: yaml.Node, allowance: Iterator[int]) -> Any:
    if next(allowance, None) is None:
        raise ValueError(f"it holds more than {_MOST_NODES:,} values")
    if isinstance(node, yaml.MappingNode):
        return {str(_plain(key, allowance)): _plain(value, allowance) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        items = [_plain(item, allowance) for item in node.value]
        pairs = items[0] if node.tag.endswith(".OrderedDict") and items else None
        if isinstance(pairs, list) and all(isinstance(pair, list) for pair in pairs):
            return {str(key): value for key, value in pairs}
        return items
    if node.tag in _SCALARS:
        return yaml.constructor.SafeConstructor().construct_object(node)
    return node.value or node.tag.rpartition(":")[2]

"""YAML as plain data. Tags, such as RL Zoo's !!python/object, are never looked up."""

from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from foray.imports import limits
from foray.imports.uploads import File

_MOST_NODES = 20_000
_SCALARS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float"))


def read_mapping(file: File) -> dict[str, Any]:
    try:
        yaml = YAML(typ="safe", pure=True)
        root = yaml.compose(file.text(limits.MAX_DESCRIPTION_BYTES))
        # Aliases let a short file stand for a huge or endless value.
        value = root and _plain(root, yaml, iter(range(_MOST_NODES)))
    except (YAMLError, AssertionError, RecursionError, ValueError, KeyError) as error:
        raise file.error(f"is not plain YAML: {' '.join(str(error).split())[:200]}") from None
    return value if isinstance(value, dict) else {}


def _plain(node: Node, yaml: YAML, allowance: Iterator[int]) -> Any:
    if next(allowance, None) is None:
        raise ValueError(f"it holds more than {_MOST_NODES:,} values")
    if isinstance(node, MappingNode):
        return {
            str(_plain(key, yaml, allowance)): _plain(value, yaml, allowance)
            for key, value in node.value
        }
    if isinstance(node, SequenceNode):
        items = [_plain(item, yaml, allowance) for item in node.value]
        pairs = items[0] if str(node.tag).endswith(".OrderedDict") and items else None
        if isinstance(pairs, list) and all(isinstance(pair, list) for pair in pairs):
            return {str(key): value for key, value in pairs}
        return items
    if node.tag in _SCALARS:
        return yaml.constructor.construct_object(node)
    return node.value or str(node.tag).rpartition(":")[2]

"""A script's configuration as plain values."""

import argparse
import dataclasses
import re
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from foray.client.connection import plain
from foray.errors import InvalidInput

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_DEPTH = 20


def plain_params(value: Any, depth: int = 0) -> Any:
    """Any mapping, sequence or set as JSON holds it, and other objects as text.

    The text has no memory address, which would differ each time the script starts.
    """
    if depth > _MAX_DEPTH:
        raise InvalidInput(f"must not nest more than {_MAX_DEPTH} levels deep", field="params")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, argparse.Namespace | SimpleNamespace):
        value = vars(value)
    elif isinstance(value, BaseModel):
        value = dict(value)
    elif isinstance(value, Enum):
        value = value.value
    if isinstance(value, Mapping):
        return {str(plain_params(key)): plain_params(_item(value, key), depth + 1) for key in value}
    if isinstance(value, Set):
        # A set's order differs between starts too.
        return sorted((plain_params(item, depth + 1) for item in value), key=str)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [plain_params(item, depth + 1) for item in value]
    value = plain(value)
    return _ADDRESS.sub("", value) if isinstance(value, str) else value


def _item(mapping: Mapping[Any, Any], key: Any) -> Any:
    """Hydra raises for a value that is not filled in yet, which is no reason to refuse a run."""
    try:
        return mapping[key]
    except Exception:
        return None

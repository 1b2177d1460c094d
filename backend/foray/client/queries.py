"""Keyword arguments as the query of a URL."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from foray.client.connection import plain
from foray.errors import InvalidInput, unknown

Option = str | float | bool | Iterable[str | float] | Mapping[str, float] | None


def query_of(model: type[BaseModel], options: Mapping[str, Any]) -> dict[str, Any]:
    """The server would ignore an option that only another route takes, so it is caught here."""
    query = {}
    for name, value in plain(options).items():
        if name not in model.model_fields:
            raise InvalidInput(unknown("option", name, model.model_fields))
        if isinstance(value, dict):
            value = [f"{task}:{number}" for task, number in value.items()]
        if value == []:
            # In a URL it would be no filter at all, and so select every run.
            raise InvalidInput("give at least one value, or None", field=name)
        if value is not None:
            query[model.model_fields[name].alias or name] = value
    return query

"""Pydantic's findings as Foray's errors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from foray.errors import InvalidInput, Problem, field_path, unknown

M = TypeVar("M", bound=BaseModel)
_MOST_PROBLEMS = 20


def parse(model: type[M], values: Any, field: str | None = None, context: object = None) -> M:
    """Validate `values`, or raise `InvalidInput` naming each field at fault, under `field`."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        raise invalid_input(error.errors(), field, known=model.model_fields) from None


def invalid_input(
    findings: Sequence[Mapping[str, Any]], field: str | None = None, known: Iterable[str] = ()
) -> InvalidInput:
    problems = []
    for found in findings[:_MOST_PROBLEMS]:
        location = (field, *found["loc"]) if field else found["loc"]
        problems.append(Problem(field_path(location) or None, _explain(found, known)))
    return InvalidInput.of(problems)


def _explain(found: Mapping[str, Any], known: Iterable[str]) -> str:
    if found["type"] == "extra_forbidden":
        return unknown("parameter", str(found["loc"][-1]), known)
    if found["type"] == "value_error":
        return str(found["msg"]).removeprefix("Value error, ")
    if isinstance(found["input"], str | int | float):
        return f"{found['msg']} (got {found['input']!r:.60})"
    return str(found["msg"])

"""The values that a search may give each parameter."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from foray.catalog.entries import AlgorithmEntry
from foray.errors import InvalidInput, Problem, unknown
from foray.http.schemas import Request
from foray.text.values import spell
from foray.validation import parse

Setting = dict[str, Any]
"""A value for each parameter of a space."""

_LARGEST = 1e15
_MOST_CHOICES = 1_000


class Range(Request):
    """Both ends are included."""

    low: float = Field(ge=-_LARGEST, le=_LARGEST)
    high: float = Field(ge=-_LARGEST, le=_LARGEST)
    log: bool = Field(False, description="Give each factor of ten the same weight.")

    @model_validator(mode="after")
    def _holds_values(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"the range is empty: low, {self.low:g}, must be below {self.high:g}")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range must lie above zero, and low is {self.low:g}")
        return self


class Numbers(Range):
    """A range, once its parameter's type is known."""

    whole: bool = False

    def clip(self, value: float) -> float:
        inside = min(max(value, self.low), self.high)
        return round(inside) if self.whole else float(inside)

    def at(self, share: float) -> float:
        """The value that lies this share of the way from `low` to `high`."""
        if self.log:
            return self.clip(self.low * (self.high / self.low) ** share)
        return self.clip(self.low + share * (self.high - self.low))


Space = dict[str, Numbers | list[Any]]


def load_space(stored: Mapping[str, Any]) -> Space:
    """In the order of the names, since Postgres keeps none and proposals depend on it."""
    return {
        name: values if isinstance(values, list) else Numbers(**values)
        for name, values in sorted(stored.items())
    }


def dump_space(space: Space) -> dict[str, Any]:
    return {name: v if isinstance(v, list) else v.model_dump() for name, v in space.items()}


def default_space(entry: AlgorithmEntry, preset: str | None, fixed: Setting) -> Space:
    """Less what is fixed, and what a named preset sets outside it, as no_bonus does the bonus."""
    named = entry.presets[preset].values if preset else {}
    space = read_space(entry, {n: v for n, v in entry.search.items() if n not in fixed}, fixed)
    space = {n: values for n, values in space.items() if n not in named or holds(values, named[n])}
    if not space:
        why = "has its whole default space fixed" if entry.search else "has no default space"
        raise InvalidInput(f"{entry.name} {why}. Name what to search", field="search")
    return space


def holds(values: Numbers | list[Any], value: Any) -> bool:
    if isinstance(values, list):
        return value in values
    return _is_number(value) and bool(values.low <= value <= values.high)


def read_space(entry: AlgorithmEntry, given: Mapping[str, Any], fixed: Setting) -> Space:
    """A launch's `search`. Errors name the field ``search.NAME``."""
    space: Space = {}
    problems: list[Problem] = []
    for name in sorted(given):
        field = f"search.{name}"
        try:
            if name not in entry.params.model_fields:
                message = unknown("parameter", name, entry.params.model_fields)
                raise InvalidInput(message, field=field)
            if name in fixed:
                raise InvalidInput("is also fixed in params", field=field)
            read = _choices if isinstance(given[name], list | tuple) else _numbers
            space[name] = read(entry, name, given[name])
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput.of(problems)
    return space


def _choices(entry: AlgorithmEntry, name: str, values: Any) -> list[Any]:
    field = f"search.{name}"
    if not 0 < len(values) <= _MOST_CHOICES:
        raise InvalidInput(f"needs a list of 1 to {_MOST_CHOICES:,} values", field=field)
    choices = {}
    for value in values:
        try:
            value = parse(entry.params, {name: value}, "search").model_dump(mode="json")[name]
        except InvalidInput as error:
            # A clash with another parameter's default says nothing of the value itself.
            if own := [problem for problem in error.problems if problem.field == field]:
                raise InvalidInput.of(own) from None
        choices[spell(value)] = value
    return [*choices.values()]


def _numbers(entry: AlgorithmEntry, name: str, given: Any) -> Numbers:
    field = f"search.{name}"
    if not isinstance(given, Mapping):
        message = "needs a list of values, or a range such as {low: 0.01, high: 1, log: true}"
        raise InvalidInput(message, field=field)
    ends = parse(Range, dict(given), field)
    schema = entry.params.model_json_schema()["properties"][name]
    kinds = {option.get("type") for option in schema.get("anyOf", [schema])}
    if "number" in kinds:
        return Numbers(**ends.model_dump())
    if "integer" not in kinds:
        raise InvalidInput("is not a number, so it needs a list of values", field=field)
    if ends.low % 1 or ends.high % 1:
        raise InvalidInput("is a whole number, so low and high must be whole", field=field)
    return Numbers(**ends.model_dump(), whole=True)


def brought_inside(space: Space, preset: Mapping[str, Any]) -> Setting:
    """The setting nearest to a preset's values. A range gives its middle where that is null."""
    setting = {}
    for name, values in space.items():
        value = preset[name]
        if isinstance(values, Numbers):
            setting[name] = values.clip(value) if _is_number(value) else values.at(0.5)
        else:
            setting[name] = min(values, key=_distance_from(value))
    return setting


def draws(space: Space, seed: int) -> Iterator[Setting]:
    """Endless uniform settings."""
    rng = random.Random(seed)
    while True:
        yield {
            name: values.at(rng.random()) if isinstance(values, Numbers) else rng.choice(values)
            for name, values in space.items()
        }


def _distance_from(value: Any) -> Callable[[Any], float]:
    def distance(choice: Any) -> float:
        if _is_number(value) and _is_number(choice):
            return float(abs(choice - value))
        return 0 if choice == value else math.inf

    return distance


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)

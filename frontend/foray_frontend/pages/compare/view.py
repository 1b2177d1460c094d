"""The dashboard's URL, which holds the whole view under REST's parameter names."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar, get_origin

from fastapi import Request
from pydantic import BaseModel

from foray.comparisons.queries import ComparisonQuery, CurvesQuery, Selection
from foray.http.schemas import Phrase
from foray.runs.schemas import RunFilter
from foray.validation import parse
from foray_frontend.rendering import link

M = TypeVar("M", bound=BaseModel)
Tab = Literal["curves", "auppr", "tables", "aggregates", "grid", "parameters"]
TABS: dict[Tab, str] = {
    "curves": "Learning curves",
    "auppr": "AuPPr",
    "tables": "Paper tables",
    "aggregates": "Aggregates",
    "grid": "Parameter grid",
    "parameters": "Parameters",
}


class Display(BaseModel):
    """The choices that change what is shown, but no number."""

    view: Tab = "curves"
    log: bool = False
    line: list[Literal["human", "random", "ddqn_plus", "optimal"]] = []
    published: bool = False
    areas: Phrase = ""
    """The task whose areas are shown."""


def _names(*models: type[BaseModel]) -> list[str]:
    return [field.alias or name for model in models for name, field in model.model_fields.items()]


QUERY_NAMES = _names(ComparisonQuery, CurvesQuery, Display)
FILTERS = _names(RunFilter)
SELECTION = _names(Selection)
COMPARISON = _names(ComparisonQuery)
CURVES = _names(CurvesQuery)


@dataclass(frozen=True)
class View:
    """The query as typed, so that a form can show a bad value beside its error."""

    given: dict[str, list[str]]

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls({}).but(**{name: request.query_params.getlist(name) for name in QUERY_NAMES})

    def but(self, **changes: str | list[str] | None) -> Self:
        given = dict(self.given)
        for name, value in changes.items():
            values = value if isinstance(value, list) else [value or ""]
            given[name] = [text for text in dict.fromkeys(values) if text.strip()]
        return type(self)({name: values for name, values in given.items() if values})

    def only(self, names: list[str]) -> Self:
        return type(self)({name: self.given[name] for name in names if name in self.given})

    def all(self, name: str) -> list[str]:
        return self.given.get(name, [])

    def one(self, name: str) -> str:
        return self.given.get(name, [""])[-1]

    def ask(self, model: type[M]) -> M:
        values: dict[str, Any] = {}
        for name, field in zip(_names(model), model.model_fields.values(), strict=True):
            if name in self.given:
                many = get_origin(field.annotation) is list
                values[name] = self.all(name) if many else self.one(name)
        return parse(model, values)

    def url(self, path: str = "/compare", **more: str) -> str:
        return link(path, self.given, **more)

    def areas_url(self, task: str) -> str:
        return self.but(view="auppr", areas=task).url()

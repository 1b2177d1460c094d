"""Refusing whatever in a URL's query a route would not obey, since FastAPI would ignore it.

Ignored, ``?dry-run=true`` would launch, and a clean-up script's filter would match everything.
"""

from collections.abc import Awaitable, Callable, Collection
from typing import get_origin

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from foray.errors import InvalidInput, unknown


def names_check(also: Collection[str] = ()) -> Callable[[Request], Awaitable[None]]:
    """A router's dependency. `also` are the names that its routes read without declaring them."""
    by_endpoint: dict[object, dict[str, bool]] = {}

    async def check(request: Request) -> None:
        route: APIRoute = request.scope["route"]
        if route.endpoint not in by_endpoint:
            by_endpoint[route.endpoint] = dict.fromkeys(also, True) | _repeatable_by_name(route)
        repeatable = by_endpoint[route.endpoint]
        first: dict[str, str] = {}
        for name, value in request.query_params.multi_items():
            if name not in repeatable:
                raise InvalidInput(unknown("query parameter", name, repeatable))
            if first.setdefault(name, value) != value and not repeatable[name]:
                raise InvalidInput("takes one value, and was given several", field=name)

    return check


def _repeatable_by_name(route: APIRoute) -> dict[str, bool]:
    # A model's fields carry no place, and only a query is given as a model.
    elsewhere = (params.Path, params.Header, params.Cookie)
    return {
        field.alias: get_origin(field.field_info.annotation) is list
        for field in get_flat_params(route.dependant)
        if not isinstance(field.field_info, elsewhere)
    }

"""Refusing a misspelt name in a URL's query, which FastAPI would ignore.

Ignored, ``?dry-run=true`` would launch, and ``?experiment_id=1`` would compare every run.
"""

from collections.abc import Awaitable, Callable, Iterable

from fastapi import APIRouter, Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from foray.errors import InvalidInput, unknown


def names_check(routers: Iterable[APIRouter]) -> Callable[[Request], Awaitable[None]]:
    """A dependency for these routers. Reads take each other's names, so one query can serve all."""
    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]
    own = {route.endpoint: _names(route) for route in routes}
    of_any_read = {
        name for route in routes if "GET" in (route.methods or ()) for name in own[route.endpoint]
    }

    async def check(request: Request) -> None:
        known = own[request.scope["endpoint"]]
        for name in request.query_params:
            if name not in (of_any_read if request.method == "GET" else known):
                raise InvalidInput(unknown("query parameter", name, known))

    return check


def _names(route: APIRoute) -> list[str]:
    # A model's fields carry no place, and only a query is given as a model.
    elsewhere = (params.Path, params.Header, params.Cookie)
    fields = get_flat_params(route.dependant)
    return [field.alias for field in fields if not isinstance(field.field_info, elsewhere)]

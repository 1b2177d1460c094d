"""``/healthz``, for load balancers and containers. It needs no token, so it names no causes."""

import logging
from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel
from sqlalchemy import select

from foray.http.dependencies import ResourcesDep
from foray.infra.broker import check_broker
from foray.version import __version__

logger = logging.getLogger(__name__)
router = APIRouter(tags=["health"])

State = Literal["ok", "down"]


class Health(BaseModel):
    status: State
    database: State
    broker: State
    version: str


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"model": Health}})
def check_health(resources: ResourcesDep, response: Response) -> Health:
    def ask_database() -> None:
        with resources.db.read() as session:
            session.execute(select(1))

    database = _probe("database", ask_database)
    broker = _probe("broker", lambda: check_broker(resources.settings))
    status: State = "ok" if database == broker == "ok" else "down"
    response.status_code = 200 if status == "ok" else 503
    return Health(status=status, database=database, broker=broker, version=__version__)


def _probe(name: str, check: Callable[[], object]) -> State:
    try:
        check()
    except Exception as error:
        logger.warning("the %s is down: %s", name, error)
        return "down"
    return "ok"

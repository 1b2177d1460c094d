"""Refusing a body that is too large, before it is read where its length is declared."""

from collections.abc import Callable

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foray.errors import TooLarge
from foray.http.error_responses import error_response

MAX_BODY_BYTES = 16 * 2**20


class BodyLimit:
    def __init__(self, app: ASGIApp, limit_for: Callable[[str], int]) -> None:
        """`limit_for` gives the most bytes that a path takes."""
        self._app = app
        self._limit_for = limit_for

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, limit = Request(scope), self._limit_for(scope["path"])
        refusal = f"the request's body is over the limit of {limit / 2**20:,.0f} MiB"
        received = 0

        async def receive_counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                # FastAPI turns any other exception from reading a body into a bare 400.
                raise HTTPException(TooLarge.status, refusal)
            return message

        if int(request.headers.get("content-length") or 0) > limit:
            await error_response(request, TooLarge(refusal))(scope, receive, send)
        else:
            await self._app(scope, receive_counted, send)

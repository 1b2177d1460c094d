"""Signing a browser in with a token, which it then keeps in a cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from foray.access.guard import COOKIE, SIGN_IN
from foray.access.service import find_token
from foray.http.dependencies import ResourcesDep
from foray.infra.resources import Resources
from foray_frontend.rendering import redirect, render

router = APIRouter()

_COOKIE_SECONDS = 90 * 24 * 3600
# Browsers read "//host" and "/\host" as another site, and skip tabs and line ends on the way.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get(SIGN_IN)
def sign_in_page(
    request: Request,
    resources: ResourcesDep,
    token: str = "",
    wanted: Annotated[str, Query(alias="next")] = "/",
) -> Response:
    if token:
        return sign_in(request, resources, token, wanted)
    return render(request, "sign_in.html", {"wanted": wanted, "problem": None})


@router.post(SIGN_IN)
def sign_in(
    request: Request,
    resources: ResourcesDep,
    token: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    with resources.db.read() as session:
        known = find_token(session, token) is not None
    if not known:
        context = {"wanted": wanted, "problem": "This token is unknown or revoked."}
        return render(request, "sign_in.html", context, status=401)
    response = redirect(request, wanted if _OWN_PATH.fullmatch(wanted) else "/")
    secure = _over_https(request, resources)
    response.set_cookie(COOKIE, token.strip(), _COOKIE_SECONDS, httponly=True, secure=secure)
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    response = redirect(request, SIGN_IN)
    response.delete_cookie(COOKIE)
    return response


def _over_https(request: Request, resources: Resources) -> bool:
    proxied = resources.settings.public_url.startswith(f"https://{request.url.netloc}")
    return proxied or request.url.scheme == "https"

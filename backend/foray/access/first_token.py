"""Letting the operator into a new server."""

from foray.access.policy import needs_tokens
from foray.access.service import create_token, list_tokens
from foray.infra.db import take_turn
from foray.infra.resources import Resources


def sign_in_link(resources: Resources, host: str, url: str) -> str | None:
    """If the server needs tokens and has never had one, make one and give its link at `url`."""
    if not needs_tokens(resources.settings, host):
        return None
    with resources.db.write() as session:
        take_turn(session, "tokens")
        if list_tokens(session):
            return None
        secret = create_token(session, "admin")
    return f"{url}/sign-in?token={secret}"

"""Creating, checking and revoking tokens."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.access.owner import OWNER, Owner
from foray.access.secret import digest, new_secret
from foray.access.tables import Token
from foray.errors import Conflict, NotFound, unknown
from foray.http.schemas import Name, Request
from foray.infra.db import now, take_turn
from foray.infra.resources import Resources
from foray.validation import parse

_LIVE = Token.revoked_at.is_(None)


class Holder(NamedTuple):
    name: str
    read_only: bool


class _NewToken(Request):
    name: Name


def create_token(session: Session, name: str, *, read_only: bool = False) -> str:
    """Return the secret, which cannot be had again."""
    name = parse(_NewToken, {"name": name}).name
    if name == OWNER:
        raise Conflict(f"{OWNER!r} is the name of the server's own token. Choose another")
    take_turn(session, "tokens")
    if session.scalar(select(Token.id).where(Token.name == name, _LIVE)):
        raise Conflict(f"{name!r} has a token already. Revoke it, or choose another name")
    secret = new_secret()
    session.add(Token(name=name, digest=digest(secret), read_only=read_only))
    return secret


def list_tokens(session: Session) -> Sequence[Token]:
    return session.scalars(select(Token).order_by(Token.id)).all()


def revoke_token(session: Session, name: str) -> None:
    live = {token.name: token for token in list_tokens(session) if not token.revoked_at}
    if name == OWNER and name not in live:
        raise Conflict("the owner always has a token. Replace it with: foray token reset")
    if name not in live:
        raise NotFound(unknown("token", name, live))
    live[name].revoked_at = now(session)


def find_holder(resources: Resources, secret: str) -> Holder | None:
    """Whose token this is, unless it is unknown or revoked."""
    if Owner(resources.settings.data_dir).has_token(secret):
        return Holder(OWNER, read_only=False)
    with resources.db.read() as session:
        token = session.scalar(select(Token).where(Token.digest == digest(secret), _LIVE))
    return Holder(token.name, token.read_only) if token else None

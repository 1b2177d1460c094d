"""Creating, checking and revoking tokens."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from foray.access.tables import Token
from foray.errors import Conflict, NotFound, unknown
from foray.http.schemas import Name, Request
from foray.infra.db import now, take_turn
from foray.validation import parse

_LIVE = Token.revoked_at.is_(None)


class _NewToken(Request):
    name: Name


def create_token(session: Session, name: str, *, read_only: bool = False) -> str:
    """Return the secret, which cannot be had again."""
    name = parse(_NewToken, {"name": name}).name
    take_turn(session, "tokens")
    if session.scalar(select(Token.id).where(Token.name == name, _LIVE)):
        raise Conflict(f"{name!r} has a token already. Revoke it, or choose another name")
    secret = f"foray_{secrets.token_urlsafe(32)}"
    session.add(Token(name=name, digest=_digest(secret), read_only=read_only))
    return secret


def list_tokens(session: Session) -> Sequence[Token]:
    return session.scalars(select(Token).order_by(Token.id)).all()


def revoke_token(session: Session, name: str) -> None:
    live = {token.name: token for token in list_tokens(session) if not token.revoked_at}
    if name not in live:
        raise NotFound(unknown("token", name, live))
    live[name].revoked_at = now(session)


def find_token(session: Session, secret: str) -> Token | None:
    return session.scalar(select(Token).where(Token.digest == _digest(secret), _LIVE))


def _digest(secret: str) -> str:
    # The secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()

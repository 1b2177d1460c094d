"""What tokens and sign-in codes are made of."""

import hashlib
import secrets


def new_secret() -> str:
    """The prefix lets the log recognise it, and blank it."""
    return f"foray_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    # The secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()

"""The token and sign-in codes of whoever runs the server.

They are files in the data folder, so the system's own permissions say who the owner is. They are
not in the database, so no backup holds them and no restore revives them.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foray.access.secret import digest, new_secret
from foray.errors import Forbidden, Unavailable
from foray.infra.privacy import make_folder, make_private

OWNER = "owner"
"""The name that runs record for this token."""
LINK_SECONDS = 3_600
LINK_TERMS = "The link works once, within an hour."


class Owner:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "access"
        self._token = self._folder / "token"

    def token(self) -> str:
        """The token, which is made on first use."""
        with self._writing():
            return self.stored_token() or self._replace_token()

    def stored_token(self) -> str | None:
        try:
            return self._token.read_text(encoding="ascii").strip() or None
        except (OSError, ValueError):
            return None

    def has_token(self, secret: str) -> bool:
        token = self.stored_token()
        return token is not None and digest(token) == digest(secret)

    def reset(self) -> None:
        """End the token and every link."""
        with self._writing():
            self._forget_codes(float("inf"))
            self._replace_token()

    def sign_in_link(self, url: str) -> str:
        code = new_secret()
        with self._writing():
            self._forget_codes(time.time() - LINK_SECONDS)
            self._code_file(code).touch(mode=0o600)
        return f"{url}/sign-in?code={code}"

    def redeem(self, code: str) -> bool:
        """Whether the code is good. It never is again."""
        self._forget_codes(time.time() - LINK_SECONDS)
        try:
            self._code_file(code).unlink()
        except FileNotFoundError:
            return False
        return True

    def _code_file(self, code: str) -> Path:
        return self._folder / f"code-{digest(code)}"

    def _forget_codes(self, made_before: float) -> None:
        for file in self._folder.glob("code-*"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < made_before:
                    file.unlink()

    def _replace_token(self) -> str:
        token = new_secret()
        with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as draft:
            draft.write(f"{token}\n")
        Path(draft.name).replace(self._token)
        return token

    @contextmanager
    def _writing(self) -> Iterator[None]:
        make_folder(self._folder.parent)
        make_folder(self._folder)
        # In a folder such as /tmp, someone else could have put a token there first.
        if self._folder.stat().st_uid not in (os.geteuid(), self._folder.parent.stat().st_uid):
            raise Forbidden(f"{self._folder} belongs to another user. Set FORAY_DATA_DIR")
        make_private(self._folder)
        try:
            yield
        except OSError as error:
            raise Unavailable(f"cannot write to {self._folder}: {error.strerror}") from None

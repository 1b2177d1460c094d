"""What the user says of paths: a layout that names the runs, and which files are meant."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from foray.errors import InvalidInput, unknown
from foray.text.values import read_value

_FIELDS = ("label", "algorithm", "environment", "seed", "params.NAME")
_PLACEHOLDER = re.compile(r"(\{[^{}]*\}|\*+)")


def selects(files: str, path: PurePosixPath) -> bool:
    """Whether `files` names the file at `path`, or a folder above it."""
    if files.startswith("/"):
        return files == f"/{path}"
    inner = files.replace("\\", "/").removeprefix("./").rstrip("/").replace("[", "[[]")
    return fnmatchcase(f"/{path}/", f"*/{inner}/*")


class Pattern:
    """A layout such as ``{label}/{environment}/seed{seed}``."""

    def __init__(self, text: str) -> None:
        self._names: list[str] = []
        parts = text.replace("\\", "/").removeprefix("./").strip("/").split("/")
        self._parts = [self._compile(part) for part in parts]
        if not self._names:
            cause = "names nothing. Write it like {label}/{environment}/seed{seed}"
            raise InvalidInput(cause, field="pattern")

    def read(self, path: PurePosixPath) -> dict[str, Any] | None:
        """The corrections that the path gives, or None if it does not fit.

        The pattern fits the end of the path, with or without its suffix, or else of a folder's.
        """
        for tried in (path.with_name(path.stem), path, *path.parents):
            names = tried.parts[-len(self._parts) :]
            fits = [part.fullmatch(name) for part, name in zip(self._parts, names, strict=False)]
            if len(fits) == len(self._parts) and all(fits):
                texts = [text for fit in filter(None, fits) for text in fit.groups()]
                return _corrections(dict(zip(self._names, texts, strict=True)))
        return None

    def _compile(self, part: str) -> re.Pattern[str]:
        pieces = [""]
        for token in _PLACEHOLDER.split(part):
            if token.startswith("*"):
                pieces.append(".*?")
            elif _PLACEHOLDER.fullmatch(token):
                self._add_name(name := token[1:-1])
                if name == "seed":
                    pieces[-1] += r"(?<!\d)(\d+)"
                else:
                    pieces.append("(.+?)")
            elif "{" in token or "}" in token:
                raise InvalidInput("has a brace with no partner", field="pattern")
            else:
                pieces[-1] += re.escape(token)
        # A field ends where the text after it first appears, so no name can make a search slow.
        return re.compile("".join(f"(?>{piece})" for piece in pieces[:-1]) + pieces[-1])

    def _add_name(self, name: str) -> None:
        if name not in _FIELDS and not re.fullmatch(r"params\..+", name):
            raise InvalidInput(unknown("field", name, _FIELDS), field="pattern")
        if name in self._names:
            raise InvalidInput(f"holds {{{name}}} twice. Write * for one of them", field="pattern")
        self._names.append(name)


def _corrections(texts: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in texts.items():
        if name.startswith("params."):
            values.setdefault("params", {})[name.removeprefix("params.")] = read_value(text)
        else:
            values[name] = text
    return values

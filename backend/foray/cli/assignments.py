"""Parameters as a command line sets them."""

from collections.abc import Sequence
from typing import Any

from foray.errors import InvalidInput
from foray.text.values import read_value


def assignments(texts: Sequence[str], flag: str) -> dict[str, Any]:
    values = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InvalidInput(f"expected KEY=VALUE, not {text!r}", field=flag)
        values[name] = read_value(value)
    return values

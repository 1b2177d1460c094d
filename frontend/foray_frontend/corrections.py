"""A run's corrections as people type them, in its dialog and in an import's preview."""

from typing import Annotated, Any

from fastapi import Depends, Request

from foray.errors import InvalidInput
from foray.text.values import read_value
from foray_frontend import form_values


def read_params(text: str) -> dict[str, Any]:
    """Such as ``lr=0.01, layers=[64, 64], old=null``."""
    params = {}
    for item in form_values.split(text):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value):
            cause = f"write each as name=value, and a decimal with a point, not {item[:40]!r}"
            raise InvalidInput(cause, field="set")
        params[name] = read_value(value)
    return params


async def _corrections(request: Request) -> dict[str, Any]:
    """Only the fields that the dialog has. An empty seed or frames per step is unknown."""
    form = {name: str(value).strip() for name, value in (await request.form()).items()}
    values: dict[str, Any] = {n: form[n] for n in ("label", "environment", "points") if n in form}
    values |= {name: form[name] or None for name in ("seed", "frames_per_step") if name in form}
    return values | {"params": read_params(form.get("set", ""))}


CorrectionsDep = Annotated[dict[str, Any], Depends(_corrections)]

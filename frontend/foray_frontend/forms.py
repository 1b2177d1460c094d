"""Fields that the dialogs of runs and experiments share."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Form

from foray.errors import InvalidInput
from foray_frontend import form_values

Text = Annotated[str, Form()]
Confirmed = Annotated[bool, Form()]
"""The answer to a dialog's question."""


def _about(name: Text = "", notes: Text = "", tags: Text = "") -> dict[str, Any]:
    return {
        "name": name,
        "notes": notes.replace("\r\n", "\n"),
        "tags": form_values.read_names(tags),
    }


def _budget(
    budget: Text = "", unit: Annotated[Literal["steps", "episodes"], Form()] = "steps"
) -> dict[str, int]:
    try:
        found = form_values.read_budget(budget, unit)
    except ValueError as error:
        raise InvalidInput(str(error), field="budget") from None
    if not found:
        raise InvalidInput("give the new budget, such as 200k", field="budget")
    return found


AboutDep = Annotated[dict[str, Any], Depends(_about)]
BudgetDep = Annotated[dict[str, int], Depends(_budget)]

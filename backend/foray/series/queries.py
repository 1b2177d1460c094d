"""What a series can be asked."""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import Self

from foray.http.schemas import Name
from foray.records import Phase
from foray.records.divergence import RETURN as RETURN
from foray.validation import AS_WRITTEN

Goal = Literal["max", "min"]
SOLVED = "solved"
TIMES_TO_SOLVE = "episodes_to_solve", "steps_to_solve"
"""Metrics that, until a run has solved its task, count what it has played."""
KNOWN_GOALS: dict[str, Goal] = {
    **dict.fromkeys((RETURN, "policy_value", SOLVED), "max"),
    **dict.fromkeys(("regret", *TIMES_TO_SOLVE, "loss"), "min"),
}
Window = Annotated[int, Field(ge=1, le=100_000), AS_WRITTEN]
Position = Annotated[float, Field(ge=-1e18, le=1e18, allow_inf_nan=False)]


class Range(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    from_: Position | None = Field(None, alias="from", description="The start of the x range.")
    to: Position | None = Field(None, description="The end of the x range.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.from_ is not None and self.to is not None and self.from_ > self.to:
            raise ValueError("`from` must not lie after `to`")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        return max(self.from_ or 0, 0), math.inf if self.to is None else self.to


class SeriesQuery(Range):
    metric: Name = Field(RETURN, description="`return`, or the name of a metric.")
    phase: Phase = Field("train", description="Whose episodes give the return.")
    window: Window = Field(1, description="How many of the latest points each value averages.")
    smoothing: float = Field(
        0, ge=0, lt=1, description="The weight of a debiased exponential average."
    )
    max_points: int | None = Field(
        None, ge=2, le=1_000_000, description="Keep at most so many: each bucket's extremes."
    )

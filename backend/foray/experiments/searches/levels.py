"""The levels by which a task's results are scaled before tasks are averaged."""

from math import copysign
from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat, model_validator
from typing_extensions import Self


class Scale(BaseModel):
    """The results on a task that count as 0 and as 1."""

    zero: FiniteFloat = Field(description="The result that counts as 0.")
    one: FiniteFloat = Field(description="The result that counts as 1.")
    source: Literal["references", "presets"] = Field(
        description="Random play and the optimum or human score, or else the first trials."
    )
    bounded: bool = Field(
        False,
        description="Whether a scaled result x above 1 counts as 2 − 1/x, and likewise below −1, "
        "so that one task cannot outweigh all others.",
    )

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.one <= self.zero:
            raise ValueError("one must lie above zero")
        return self

    def of(self, result: float) -> float:
        scaled = (result - self.zero) / (self.one - self.zero)
        if self.bounded and abs(scaled) > 1:
            return copysign(2, scaled) - 1 / scaled
        return scaled

"""What a person may correct about a run, before it is imported and afterwards."""

from typing import Literal

from pydantic import Field

from foray.http.schemas import Name, ParamValues, Request, Seed

PointKind = Literal["episodes", "means"]


class Corrections(Request):
    """Fields left out stay as they are. A null seed or frames_per_step becomes unknown."""

    label: Name | None = Field(
        None, description="The agent's name in plots. {label} stands for the name that it has."
    )
    algorithm: Name | None = Field(None, description="The algorithm, if not the label.")
    environment: Name | None = Field(
        None,
        description="The game or task, such as Pong or DeepSea(size=20). It need not be one that "
        "Foray trains on.",
    )
    seed: Seed | None = Field(None, description="The seed.")
    points: PointKind | None = Field(
        None, description="Whether each return is one episode's, or already a mean."
    )
    frames_per_step: int | None = Field(
        None, ge=1, le=1_000, description="The frames in one step, usually 4 on Atari."
    )
    params: ParamValues | None = Field(
        None, description="Parameters to set. The others stay, and a null removes one."
    )

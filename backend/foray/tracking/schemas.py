"""Runs that are trained elsewhere, as REST takes and shows them."""

from typing import Annotated, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from foray.http.schemas import (
    MAX_NAME_LENGTH,
    Count,
    Name,
    Notes,
    Number,
    ParamValues,
    Request,
    Seed,
    Step,
    Tags,
)
from foray.records import Phase, RunInfo, Status
from foray.runs.schemas import BudgetRequest, RunOut

MAX_BATCH = 10_000
"""The most episodes, and the most metric values, in one log."""
MAX_RETURN = 1e100
"""Small enough that sums and squares of returns stay finite."""

MetricName = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]+$"
    ),
]
Ending = Literal["succeeded", "failed", "cancelled"]
Heartbeat = Annotated[
    bool,
    Field(
        description="Promises the next log within `lease_seconds`, so that a script's death "
        "shows soon. Without it the run may be silent for a day before it shows as failed."
    ),
]
Attempt = Annotated[
    Count | None,
    Field(description="The `attempt` that opening gave. Refused once the run is opened again."),
]


class Opening(BudgetRequest):
    experiment: Name = Field(description="An experiment's name. It is made if there is none.")
    algorithm: Name
    label: Name | None = Field(None, description="Unset, the algorithm's name.")
    environment: Name
    environment_params: ParamValues = {}
    seed: Seed | None = None
    params: ParamValues = {}
    frames_per_step: Annotated[int, Field(ge=1, le=1_000)] | None = None
    name: Name | None = None
    notes: Notes = ""
    tags: Tags = []
    host: Name | None = None
    device: Name | None = None
    versions: dict[Name, Name] = Field({}, max_length=100)
    key: Name | None = Field(None, description="Opens the experiment's run of this key again.")
    from_step: Step | None = Field(None, description="Drops that run's points past this step.")
    heartbeat: Heartbeat = False

    def describe(self) -> RunInfo:
        given = self.model_dump(include=set(RunInfo.model_fields))
        given |= {"label": self.label or self.algorithm, "budget": self.budget or {}}
        return RunInfo(**given, source="logged", status="running")


# Points are dicts, and their checks call no Python, which makes them several times faster.
LoggedEpisode = TypedDict(
    "LoggedEpisode",
    {
        "index": Annotated[Step, Field(description="Counts from 0 within its phase.")],
        "step": Annotated[Step, Field(description="The training step at which it ended.")],
        "return": Annotated[float, Field(allow_inf_nan=False)],
        "length": NotRequired[Step | None],
        "elapsed": NotRequired[Annotated[float, Field(ge=0, le=1e12)] | None],
        "phase": NotRequired[Phase],
    },
)
with_config(ConfigDict(extra="forbid"))(LoggedEpisode)


@with_config(ConfigDict(extra="forbid"))
class LoggedMetric(TypedDict):
    name: MetricName
    step: Step
    value: Number


class Log(Request):
    episodes: list[LoggedEpisode] = Field([], max_length=MAX_BATCH, fail_fast=True)
    metrics: list[LoggedMetric] = Field([], max_length=MAX_BATCH, fail_fast=True)
    attempt: Attempt = None
    heartbeat: Heartbeat = False


class Finish(Request):
    status: Ending = "succeeded"
    error: Notes | None = None
    step: Step = Field(0, description="The last step taken, if it is past the last point.")
    attempt: Attempt = None


class Position(BaseModel):
    """How far the episodes of one phase have got."""

    next_index: int = 0
    step: int = 0
    elapsed: float = 0.0


class Opened(RunOut):
    phases: dict[Phase, Position]
    lease_seconds: float = Field(description="How long it may be silent until it shows as failed.")


class Logged(BaseModel):
    status: Status = Field(description="`cancelled` asks the script to stop.")
    step: int
    episodes: int
    lease_seconds: float

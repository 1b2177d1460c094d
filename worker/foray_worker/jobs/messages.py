"""What a worker and its child say to each other while a run trains, as JSON."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from foray.records import Episode, Metric, Note, RunSpec


class Assignment(BaseModel):
    run_id: int
    attempt: int
    spec: RunSpec
    checkpoint: str | None
    device: str
    threads: int
    artifact_url: str
    checkpoint_seconds: float


class StoredFile(BaseModel):
    name: str
    step: int
    path: str
    size: int


class Position(BaseModel):
    step: int
    elapsed: float
    steps_per_second: float | None


class Ending(BaseModel):
    outcome: Literal["succeeded", "stopped", "failed", "crashed"]
    reason: str = ""
    traceback: str = ""
    reusable: bool = False
    """Whether the process is fit to take another run."""


class Report(BaseModel):
    """All that is new since the last report. An empty one only says that work goes on."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    position: Position | None = None
    episodes: list[Episode] = []
    metrics: list[Metric] = []
    notes: list[Note] = []
    files: list[StoredFile] = []
    device: str | None = None
    versions: dict[str, str] = {}
    checkpoint: str | None = None
    """The manifest of a checkpoint taken at `position`."""
    confirm: bool = False
    """Whether the child waits to hear that this report is stored."""
    ending: Ending | None = None

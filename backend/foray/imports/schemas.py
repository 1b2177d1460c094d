"""What an import takes beside its files, and what it answers."""

from typing import Literal

from pydantic import BaseModel, Field

from foray.http.schemas import FieldError, Name, Request, Seed
from foray.records import Note, Phase, Status

Format = Literal[
    "dopamine", "sb3", "tensorboard", "table", "numpy", "json", "mlflow", "sacred", "foray"
]
Unit = Literal["steps", "frames"]
Action = Literal["create", "extend", "unchanged"]


class Overrides(Request):
    """Each replaces what the files and their paths say, for every run of the import."""

    experiment: Name | None = Field(
        None, description="The experiment to fill. It is made if there is none of that name."
    )
    environment: Name | None = Field(
        None, description="The game or environment. It need not be one that Foray trains on."
    )
    label: Name | None = Field(
        None, description="The agent's name in plots. {label} stands for the name that was read."
    )
    algorithm: Name | None = Field(None, description="The algorithm, if not the label.")
    seed: Seed | None = Field(None, description="The seed.")
    format: Format | None = Field(None, description="Read the files as this format only.")
    step_column: Name | None = Field(None, description="The column or array of steps.")
    length_column: Name | None = Field(
        None, description="For a table with no steps, the episodes' lengths, to add up."
    )
    return_column: list[Name] = Field(
        [], max_length=1_000, description="The column or array of returns. Several give a run each."
    )
    tag: Name | None = Field(None, description="The TensorBoard tag or metric of the returns.")
    unit: Unit | None = Field(None, description="Whether the files count steps or frames.")
    frames_per_step: int | None = Field(
        None, ge=1, le=1_000, description="The frames in one step, usually 4 on Atari."
    )
    step_scale: float | None = Field(
        None,
        gt=0,
        le=1e12,
        description="What to multiply the steps by, where the files count iterations or millions.",
    )
    phase: Phase | None = Field(None, description="Whether the returns are from training.")
    points: Literal["episodes", "means"] | None = Field(
        None, description="Whether each return is one episode's, or already a mean."
    )
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark.")
    restarts: Literal["replace", "append", "sort"] | None = Field(
        None,
        description="Where steps go back: the later rows replace the earlier ones, count on from "
        "them, or are only out of order.",
    )


class ImportedRun(BaseModel):
    id: int | None = Field(description="Null in the preview of a new run.")
    action: Action
    format: Format
    files: list[str] = Field(description="The first few of its files.")
    label: str
    algorithm: str
    environment: str
    task: str
    seed: int | None
    status: Status
    episodes: int
    eval_episodes: int
    step: int
    last_return: float | None
    already_means: bool
    frames_per_step: int | None
    metrics: list[str]


class Skipped(BaseModel):
    file: str
    reason: str


class Imported(BaseModel):
    experiment_id: int | None = Field(description="Null in the preview of a new experiment.")
    experiment: str
    run_ids: list[int]
    runs: list[ImportedRun]
    warnings: list[Note]
    questions: list[FieldError] = Field(
        description="In a preview, what the files do not say, by the override that answers it."
    )
    skipped: list[Skipped] = Field(description="The files that hold no results, and why.")

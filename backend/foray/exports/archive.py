"""The format of an exported experiment: experiment.json beside a folder for each run."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from foray.exports.searches import ArchivedSearch
from foray.http.schemas import Count, Moment, Name, Notes, Phrase, Step, Tags, storable_json
from foray.runs.history.schemas import Action, FieldChange
from foray.runs.schemas import Outcome
from foray.runs.tables import Run
from foray.scheduling.attempts import storable

ARCHIVE_FORMAT = "foray-experiment"
ARCHIVE_VERSION = 5
"""Format 4 has no bounded scales in its searches. Format 3 also lacks each run's diagnostics, and
the experiment's project and history. Format 2 also lacks each run's code and provenance, and
format 1 its attempts and who made the experiment."""
MANIFEST_NAME = "experiment.json"
HISTORY_NAME = "history.json"

_Text = Annotated[
    str, AfterValidator(lambda text: storable(text.encode(errors="replace").decode()))
]


def _storable_change(change: FieldChange) -> FieldChange:
    return FieldChange(**storable_json(dict(change)))


class ArchivedEvent(BaseModel, from_attributes=True):
    at: Moment
    by: Name | None
    action: Action
    run_count: Step
    run_key: _Text | None = None
    """The `export_key` of its run, if it was done to one by itself."""
    changes: list[Annotated[FieldChange, AfterValidator(_storable_change)]]


class Manifest(BaseModel):
    format: str = ARCHIVE_FORMAT
    format_version: int = ARCHIVE_VERSION
    foray_version: Phrase = ""
    name: Name
    notes: Notes = ""
    tags: Tags = []
    study: Name | None = None
    project: Name | None = None
    archived: bool = False
    created_by: Name | None = None
    created_at: Moment | None = None
    searches: list[ArchivedSearch] = []
    history: list[ArchivedEvent] = []
    runs: list[str]
    """The folders, by which an import knows that none is missing."""


class ArchivedAttempt(BaseModel, from_attributes=True):
    number: Step
    host: _Text
    device: _Text
    started_at: Moment
    ended_at: Moment | None
    from_step: Step
    to_step: Step
    outcome: Outcome | None
    reason: _Text | None
    log: _Text


class RunHistory(BaseModel):
    """The history.json in an archive's run folder."""

    created_at: Moment
    attempt: Step
    elapsed: float = Field(ge=0, allow_inf_nan=False)
    attempts: list[ArchivedAttempt]
    search_key: Phrase | None = None
    trial: Count | None = None


def export_key(run: Run) -> str:
    """What recognises the run in any Foray, this one included."""
    return run.key or f"{run.id}@{run.created_at:%Y-%m-%dT%H:%M:%S.%f}"

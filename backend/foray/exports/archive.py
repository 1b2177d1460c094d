"""The format of an exported experiment: experiment.json beside a folder for each run."""

from pydantic import BaseModel

from foray.http.schemas import Name, Notes, Phrase, Tags
from foray.runs.tables import Run

ARCHIVE_FORMAT = "foray-experiment"
ARCHIVE_VERSION = 1
MANIFEST_NAME = "experiment.json"


class Manifest(BaseModel):
    format: str = ARCHIVE_FORMAT
    format_version: int = ARCHIVE_VERSION
    foray_version: Phrase = ""
    name: Name
    notes: Notes = ""
    tags: Tags = []
    study: Name | None = None
    runs: list[str]
    """The folders, by which an import knows that none is missing."""


def export_key(run: Run) -> str:
    """What recognises the run in any Foray, this one included."""
    return run.key or f"{run.id}@{run.created_at:%Y-%m-%dT%H:%M:%S.%f}"

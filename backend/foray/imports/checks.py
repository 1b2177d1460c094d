"""Holding what a file says to the same rules as what REST is sent."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from foray.errors import InvalidInput
from foray.http.schemas import Count, Name, Notes, ParamValues, Phrase, Seed, Step, Tags
from foray.imports.uploads import File
from foray.records import RunInfo
from foray.runs.schemas import BudgetRequest
from foray.validation import parse

M = TypeVar("M", bound=BaseModel)


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("must be a year from 2 to 9998")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


_Time = Annotated[datetime, AfterValidator(_in_utc)]


class _Note(BaseModel, from_attributes=True):
    code: Name
    message: Notes


class _Limits(BaseModel):
    algorithm: Name
    label: Name
    environment: Name
    environment_params: ParamValues = {}
    seed: Seed | None = None
    params: ParamValues = {}
    preset: Name | None = None
    budget: BudgetRequest = BudgetRequest()
    error: Annotated[str, AfterValidator(lambda text: _tail(text))] | None = None
    step: Step = 0
    frames_per_step: Count | None = None
    versions: dict[Name, Phrase] = Field({}, max_length=1_000)
    device: Phrase | None = None
    host: Phrase | None = None
    name: Name | None = None
    notes: Notes = ""
    tags: Tags = []
    warnings: list[_Note] = Field([], max_length=10_000)
    key: Phrase | None = None
    created_by: Name | None = None
    started_at: _Time | None = None
    finished_at: _Time | None = None


class _Metric(BaseModel):
    name: Name


def _tail(text: str) -> str:
    """The end of a traceback tells the most, and a long one is no reason to refuse a run."""
    return text[-100_000:].replace("\x00", "").encode(errors="replace").decode()


def checked(model: type[M], values: Any, file: File) -> M:
    try:
        return parse(model, values)
    except InvalidInput as error:
        raise file.error(str(error)) from None


def checked_info(values: dict[str, Any], file: File) -> RunInfo:
    return checked(RunInfo, values | checked(_Limits, values, file).model_dump(), file)


def checked_name(name: str, file: File) -> str:
    return checked(_Metric, {"name": name}, file).name

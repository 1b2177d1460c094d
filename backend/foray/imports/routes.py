"""REST for imports."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.datastructures import FormData, UploadFile

from foray.errors import InvalidInput
from foray.http.dependencies import CallerDep, ResourcesDep
from foray.imports import limits
from foray.imports.schemas import Imported, Overrides
from foray.imports.service import import_files
from foray.imports.uploads import Upload
from foray.validation import parse

router = APIRouter(tags=["imports"])


async def _form(request: Request) -> AsyncIterator[FormData]:
    # FastAPI's own reading of a form stops at 1,000 files, which one folder of runs can pass.
    async with request.form(max_files=limits.MAX_UPLOAD_FILES, max_fields=1_100) as form:
        yield form


FormDep = Annotated[FormData, Depends(_form)]


def read_form(form: FormData) -> tuple[list[Upload], Overrides]:
    """An empty field is one that is not given."""
    uploads: list[Upload] = []
    values: dict[str, Any] = {}
    for name, value in form.multi_items():
        if isinstance(value, UploadFile):
            if name != "files":
                raise InvalidInput("send every file in the field `files`", field=name[:80])
            if value.filename:
                uploads.append((value.filename, value.file))
        elif value.strip() and name == "return_column":
            values.setdefault(name, []).append(value)
        elif value.strip():
            values[name] = value.strip()
    if "files" in values:
        raise InvalidInput("send the files themselves, as multipart/form-data", field="files")
    return uploads, parse(Overrides, values)


def _request_body() -> dict[str, Any]:
    files = {
        "type": "array",
        "items": {"type": "string", "format": "binary"},
        "description": "Files and zips. A file's name may be a relative path.",
    }
    fields = {"files": files, **Overrides.model_json_schema()["properties"]}
    schema = {"type": "object", "required": ["files"], "properties": fields}
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }


@router.post("/imports", status_code=201, openapi_extra=_request_body())
def import_results(
    form: FormDep,
    resources: ResourcesDep,
    caller: CallerDep,
    response: Response,
    dry_run: Annotated[bool, Query(description="Show what was understood, and store nothing.")] = (
        False
    ),
) -> Imported:
    """Import results from other tools, or from another Foray. All is stored, or nothing."""
    if dry_run:
        response.status_code = 200
    return import_files(resources, *read_form(form), dry_run=dry_run, caller=caller)

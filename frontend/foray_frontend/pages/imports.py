"""The import page. The browser holds the files, and sends them for each preview."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fastapi import APIRouter, Request, Response

from foray.errors import InvalidInput, Problem, TooLarge
from foray.experiments.schemas import ExperimentQuery
from foray.experiments.service import list_experiments
from foray.http.dependencies import CallerDep, DatabaseDep, ResourcesDep
from foray.imports import limits
from foray.imports.routes import FormDep, read_form
from foray.imports.schemas import Imported, ImportedRun, Overrides
from foray.imports.service import import_files
from foray.text.wording import plural
from foray_frontend.rendering import redirect, render

router = APIRouter(include_in_schema=False)


@router.get("/import")
def import_page(request: Request, db: DatabaseDep, experiment: str = "") -> Response:
    with db.read() as session:
        recent = list_experiments(session, ExperimentQuery(limit=30)).items
    context = {
        "experiment": experiment,
        "experiments": dict.fromkeys(found.name for found in recent),
        "fields": Overrides.model_fields,
        "limits": limits,
    }
    return render(request, "imports/page.html", context)


@router.post("/import")
def send_import(
    request: Request,
    form: FormDep,
    resources: ResourcesDep,
    caller: CallerDep,
    dry_run: bool = False,
) -> Response:
    try:
        answer = import_files(resources, *read_form(form), dry_run=dry_run, caller=caller)
    except (InvalidInput, TooLarge) as error:
        return _preview(request, None, error.problems, error.status)
    if dry_run:
        return _preview(request, answer, [Problem(**dict(asked)) for asked in answer.questions])
    return redirect(request, f"/experiments/{answer.experiment_id}", _outcome(answer.runs))


def _preview(
    request: Request, answer: Imported | None, problems: Sequence[Problem], status: int = 200
) -> Response:
    groups: dict[tuple[object, ...], list[ImportedRun]] = defaultdict(list)
    for run in answer.runs if answer else ():
        groups[run.task, run.label, run.format, run.action, run.already_means].append(run)
    context = {"answer": answer, "problems": problems, "groups": list(groups.values())}
    return render(request, "imports/preview.html", context, status=status)


def _outcome(runs: Sequence[ImportedRun]) -> str:
    counts = Counter(run.action for run in runs)
    parts = (
        counts["create"] and f"Imported {plural(counts['create'], 'run')}.",
        counts["extend"] and f"Extended {plural(counts['extend'], 'run')}.",
        counts["unchanged"] and f"Left {plural(counts['unchanged'], 'run')} unchanged.",
    )
    return " ".join(part for part in parts if part)

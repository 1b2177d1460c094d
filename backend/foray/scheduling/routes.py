"""REST for workers, and for a run's attempts and log."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from foray.http.dependencies import DatabaseDep, PagingDep
from foray.http.paging import page_of
from foray.http.schemas import Id, Page
from foray.runs.schemas import AttemptOut, WorkerOut
from foray.scheduling import attempts, workers

router = APIRouter()


@router.get("/workers", tags=["workers"])
def list_workers(paging: PagingDep, db: DatabaseDep) -> Page[WorkerOut]:
    """Who is alive, on what device, doing what. Each trains one run at a time."""
    with db.read() as session:
        return page_of(workers.list_workers(session), paging)


@router.get("/runs/{run_id}/attempts", tags=["runs"])
def list_attempts(run_id: Id, paging: PagingDep, db: DatabaseDep) -> Page[AttemptOut]:
    """Each time that a worker took the run, and why that ended."""
    with db.read() as session:
        return page_of(attempts.list_attempts(session, run_id), paging)


@router.get("/runs/{run_id}/log", tags=["runs"], response_class=PlainTextResponse)
def read_log(run_id: Id, db: DatabaseDep) -> str:
    """What training printed, attempt by attempt."""
    with db.read() as session:
        return attempts.read_log(session, run_id)

"""Adding to a logged run what comes by way of an import."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy.orm import Session

from foray.errors import Conflict
from foray.infra.db import now
from foray.records import Episode, Metric, RunRecord
from foray.runs.diverged import fail_if_diverged
from foray.runs.service import get_run
from foray.runs.tables import Run
from foray.tracking import returns, service
from foray.tracking.delivery import log_body
from foray.tracking.schemas import Finish, Log, Opening, Start
from foray.tracking.unsent import Unsent
from foray.validation import parse


def deliver(session: Session, experiment_id: int, unsent: Unsent, caller: str | None) -> Run:
    """Make or continue the run as its script would have, had it reached the server."""
    script = unsent.script
    opening = script.late_opening.model_copy(update={"experiment": experiment_id})
    destination = _Transaction(session, opening, caller)
    try:
        unsent.replay(destination)
    except Conflict as error:
        advice = "To keep these points as a run of their own, import them into another experiment"
        raise Conflict(f"{error.problems[0].message}. {advice}", field="experiment") from None
    run = get_run(session, destination.run_id)
    if service.latest_writer(session, run).name == opening.writer:
        if run.status == "running":
            # The lease stays set, so that the script revives the run if it is still alive.
            run.status, run.error, run.finished_at = "failed", script.ending.error, now(session)
            run.mark_changed()
            fail_if_diverged(run)
        run.finished_at = script.finished_at or run.finished_at
    return run


@dataclass
class _Transaction:
    """A `Destination` that takes the same requests as REST."""

    session: Session
    opening: Opening
    caller: str | None
    run_id: int = 0

    def open(self, from_step: int | None) -> tuple[Start, int]:
        request = self.opening.model_copy(update={"from_step": from_step})
        opened = service.open_run(self.session, request, 0, self.caller)
        self.run_id = opened.id
        return opened.start, opened.received

    def write(
        self, episodes: Sequence[Episode], metrics: Sequence[Metric], offset: int | None
    ) -> int:
        body = log_body(episodes, metrics) | {"writer": self.opening.writer, "offset": offset}
        return service.log(self.session, self.run_id, parse(Log, body), 0).received

    def finish(self, ending: Finish) -> None:
        request = ending.model_copy(update={"writer": self.opening.writer})
        service.finish(self.session, self.run_id, request)


def complete(session: Session, run: Run, record: RunRecord) -> None:
    """Add to a locked run the later points of a run folder of its own. Safe to repeat."""
    writer = service.latest_writer(session, run)
    episodes = {}
    for phase, saved in record.episodes.items():
        last = returns.position(session, run, phase)
        # The folder has its own numbering. Clock readings, which the client keeps a microsecond
        # apart, tell the episodes of one step from each other.
        tied = (saved.step == last.step) & (saved.elapsed > last.elapsed + 5e-7)
        later = saved[(saved.step > last.step) | tied] if last.next_index else saved
        if len(later) and not (phase == "train" and writer.returns_from_metric):
            episodes[phase] = replace(later, index=last.next_index + np.arange(len(later)))
    info = record.info
    if run.step > info.step and not episodes:
        # The run has moved on, and the folder's metrics must not replace those that it has now.
        return
    returns.store(session, run, writer, episodes, record.metrics)
    if info.finished_at:
        service.end(run, info.status, info.error, info.step, info.finished_at)

"""An experiment's searches: their trials, their winners, and how easy each agent was to tune."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from foray.analysis.expected_best import expected_best
from foray.catalog.tasks import task_name
from foray.experiments.schemas import Tuning
from foray.experiments.searches.levels import Scale
from foray.experiments.searches.planning import stored_searches
from foray.experiments.searches.tables import Search
from foray.experiments.service import get_experiment
from foray.runs.tables import Run
from foray.tuning.objective import value_of
from foray.tuning.schemas import TrialOut, TunedAgent, TuningReport


def is_tuned(session: Session, experiment_id: int) -> bool:
    return bool(stored_searches(session, experiment_id))


def tuning_report(session: Session, experiment_id: int) -> TuningReport:
    get_experiment(session, experiment_id)
    searches = stored_searches(session, experiment_id)
    found = select(Run.id, Run.search_key, Run.trial, Run.label, Run.seed, Run.status)
    found = found.where(Run.experiment_id == experiment_id, ~Run.hidden).order_by(Run.id)
    runs = defaultdict(list)
    for run in session.execute(found):
        runs[run.search_key].append(run)
    return TuningReport(
        id=experiment_id,
        tuning=Tuning.model_validate(searches[0].tuning) if searches else None,
        levels={task: Scale(**scale) for s in searches for task, scale in s.levels.items()},
        agents=[_agent(search, runs[search.key]) for search in searches],
    )


def _agent(search: Search, runs: Sequence[Row[*tuple[Any, ...]]]) -> TunedAgent:
    tuning = Tuning.model_validate(search.tuning)
    by_trial = defaultdict(list)
    for run in runs:
        by_trial[run.trial].append(run)
    reported = by_trial[None]
    trials = [
        TrialOut(
            number=trial.number,
            params=dict(sorted(trial.params.items())),
            status="failed" if trial.error else "succeeded" if trial.ended else "unfinished",
            value=value_of(trial, search),
            results=trial.results or {},
            error=trial.error,
            run_ids=[run.id for run in by_trial[trial.number]],
        )
        for trial in search.trials
    ]
    budgets = {task_name(t["environment"], t["params"]): t["budget"] for t in search.tasks}
    statuses = {run.status for run in reported}
    unchosen = (
        "searching" if "queued" in statuses else "failed" if "failed" in statuses else "stopped"
    )
    return TunedAgent.model_validate(
        {
            # The runs' label, since it may have been changed.
            "label": reported[0].label if reported else search.agent["label"],
            "algorithm": search.agent["algorithm"],
            "task": next(iter(budgets)) if tuning.per_task else None,
            "status": "finished" if search.winner else unchosen,
            "space": dict(sorted(search.space.items())),
            "fixed": search.agent["params"],
            "budgets": budgets,
            "trials": trials,
            "chosen": trials[search.winner - 1].params if search.winner else None,
            "chosen_trial": search.winner,
            **_curves(trials, 1 if tuning.direction == "max" else -1),
            "seeds": sorted({run.seed for run in reported}),
            "run_ids": [run.id for run in reported],
        }
    )


def _curves(trials: Sequence[TrialOut], sign: int) -> dict[str, list[float | None]]:
    """In the expected best, a trial that failed counts as the worst that did not."""
    ended = [trial for trial in trials if trial.value is not None or trial.error]
    merits = np.array([-np.inf if t.value is None else sign * t.value for t in ended])
    worst = min(merits[np.isfinite(merits)], default=np.nan)
    curves = {
        "best_so_far": accumulate(merits, max),
        "expected_best": expected_best(np.maximum(merits, worst)),
    }
    return {
        name: [float(sign * merit) if np.isfinite(merit) else None for merit in curve]
        for name, curve in curves.items()
    }

"""Which logs are one run, and which runs would be taken for seeds of one agent without cause."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from foray.imports.candidates import Candidate
from foray.imports.drafts import Draft
from foray.imports.paths import read_path, without_phase


def pair_evaluations(runs: Sequence[Candidate]) -> list[Candidate]:
    """Many tools log a run's evaluations apart, as in DQN-train/ and DQN-eval/."""
    for by_path in (True, False):
        alike: dict[tuple[object, ...], dict[Candidate, list[str]]] = defaultdict(dict)
        for run in runs:
            if isinstance(draft := run.read, Draft) and not run.evaluation:
                known, path = run.describe(), by_path and without_phase(run.files[0].path)
                alike[known.label, known.task, known.seed, path][run] = [*draft.returns]
        joined = set()
        for pair in alike.values():
            if sorted(pair.values()) == [["eval"], ["train"]]:
                evaluation, training = sorted(pair, key=pair.__getitem__)
                training.evaluation = evaluation
                joined.add(evaluation)
        runs = [run for run in runs if run not in joined]
    return [*runs]


def clashing_folders(runs: Sequence[Candidate]) -> Iterator[list[Candidate]]:
    """mine/tuned/ and theirs/tuned/ both give the label tuned, and so does tuned_averaged/."""
    alike: dict[tuple[object, ...], dict[Candidate, tuple[str, ...]]] = defaultdict(dict)
    for run in runs:
        if isinstance(draft := run.read, Draft) and not (draft.label or "label" in run.answers):
            known, hints = run.describe(), read_path(draft.path)
            if known.label:
                key = known.label, known.task, _setting(run), "train" in draft.returns
                alike[key][run] = (*hints.above, *sorted(hints.dropped))
    for unsaid in alike.values():
        if len(set(unsaid.values())) > 1:
            yield sorted(unsaid, key=unsaid.__getitem__)


def summaries(runs: Sequence[Candidate]) -> dict[Candidate, Candidate]:
    """Each single row, as in a table of final scores, for a run whose whole log is there too."""
    logs: dict[tuple[object, ...], Candidate] = {}
    single = {}
    for run in runs:
        if isinstance(draft := run.read, Draft) and (known := run.describe()).seed is not None:
            key = known.label, known.task, known.seed
            if any(len(series.x) > 1 for series in draft.returns.values()):
                logs[key] = run
            elif not known.params:
                single[run] = key
    return {
        run: log
        for run, key in single.items()
        if (log := logs.get(key)) and log.files[0] is not run.files[0]
    }


def clashing_seeds(runs: Sequence[Candidate]) -> Iterator[list[Candidate]]:
    """Different runs that a path or an override would make one seed, which counts only once."""
    alike: dict[tuple[object, ...], list[Candidate]] = defaultdict(list)
    for run in runs:
        known = run.describe()
        if known.label and known.task and known.seed is not None:
            alike[known.label, known.task, _setting(run), known.seed].append(run)
    for (*_, seed), members in alike.items():
        if len(members) > 1 and any(_own_seed(run) != seed for run in members):
            yield members


def _setting(run: Candidate) -> str:
    return json.dumps(run.describe().params, sort_keys=True, default=str, skipkeys=True)


def _own_seed(run: Candidate) -> int | None:
    return run.read.seed if isinstance(run.read, Draft) else run.read.record.info.seed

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
                key = draft.format, known.label, known.task, known.seed, bool(draft.means), path
                alike[key][run] = [*draft.returns]
        joined = set()
        for pair in alike.values():
            if sorted(pair.values()) == [["eval"], ["train"]]:
                evaluation, training = sorted(pair, key=pair.__getitem__)
                training.evaluation = evaluation
                joined.add(evaluation)
        runs = [run for run in runs if run not in joined]
    return [*runs]


def clashing_folders(runs: Sequence[Candidate]) -> Iterator[list[Candidate]]:
    """mine/tuned/ and theirs/tuned/ both give the label tuned."""
    alike: dict[tuple[object, ...], dict[Candidate, tuple[str, ...]]] = defaultdict(dict)
    for run in runs:
        if isinstance(draft := run.read, Draft) and not (draft.label or "label" in run.answers):
            known = run.describe()
            if known.label:
                alike[known.label, known.task, _setting(run)][run] = read_path(draft.path).above
    for above in alike.values():
        if len(set(above.values())) > 1:
            yield sorted(above, key=above.__getitem__)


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

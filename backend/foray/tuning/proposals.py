"""The next setting to try, from an Optuna study that is rebuilt in memory from the trials."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from foray.experiments.planning import BudgetedTask
from foray.experiments.schemas import Tuning
from foray.experiments.searches.planning import MOST_DRAWS, first_setting, why_refused
from foray.experiments.searches.spaces import Numbers, Setting, Space, draws, load_space
from foray.experiments.searches.tables import Search
from foray.tuning.objective import value_of

_MOST_ASKED = 10
"""How often Optuna is asked for a setting that can be used, before far cheaper draws take over."""
_DIGITS = 3
"""Proposals are rounded, so that the value printed in a paper is the value that ran."""


def unguided_trials(tuning: Tuning) -> int:
    """How many of the first trials depend on no result, and so can run at once."""
    return tuning.trials if tuning.sampler == "random" else min(10, math.ceil(tuning.trials / 3))


def propose(search: Search, tuning: Tuning, tasks: Sequence[BudgetedTask]) -> Setting:
    """A setting that the agent takes on all `tasks`. Once none is new, they take turns again.

    It depends on the seed and the earlier trials alone, and not on workers or timing.
    """
    if not search.trials:
        return first_setting(search, tasks)
    tried = [trial.params for trial in search.trials]
    distinct = [*{json.dumps(setting, sort_keys=True): setting for setting in tried}.values()]
    repeat = distinct[len(tried) % len(distinct)]
    if len(distinct) < len(tried):
        return repeat
    asked = chain(
        islice(_ask(search, tuning, guided=len(tried) >= unguided_trials(tuning)), _MOST_ASKED),
        islice(draws(load_space(search.space), len(tried)), MOST_DRAWS),
    )
    usable = (s for s in asked if s not in tried and not why_refused(search, s, tasks))
    return next(usable, repeat)


def _ask(search: Search, tuning: Tuning, guided: bool) -> Iterator[Setting]:
    # Here, so that a server which never tunes does not spend the time and memory.
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = load_space(search.space)
    distributions = {name: _distribution(values) for name, values in space.items()}
    entropy = tuning.sampler_seed, len(search.trials)
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    sampler = (
        optuna.samplers.TPESampler(seed=seed, n_startup_trials=0)
        if guided
        else optuna.samplers.RandomSampler(seed)
    )
    study = optuna.create_study(sampler=sampler, direction="maximize")
    sign = 1 if tuning.direction == "max" else -1
    for trial in search.trials if guided else ():
        value = value_of(trial, search)
        told = optuna.trial.create_trial(
            params=_encoded(space, trial.params),
            distributions=distributions,
            # As the worst, and not as a failure, which TPE would pass over and propose again.
            value=-math.inf if value is None else sign * value,
        )
        study.add_trial(told)
    while True:
        asked = study.ask(distributions)
        study.tell(asked, state=optuna.trial.TrialState.FAIL)
        yield {name: _decoded(values, asked.params[name]) for name, values in space.items()}


def _distribution(values: Numbers | list[Any]) -> Any:
    """A list's values go by their places, since Optuna takes only plain ones."""
    from optuna import distributions

    if isinstance(values, list):
        return distributions.CategoricalDistribution(range(len(values)))
    if values.whole:
        return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)


def _encoded(space: Space, setting: Setting) -> dict[str, Any]:
    return {
        name: values.index(setting[name]) if isinstance(values, list) else setting[name]
        for name, values in space.items()
    }


def _decoded(values: Numbers | list[Any], proposed: Any) -> Any:
    if isinstance(values, list):
        return values[proposed]
    if values.whole:
        return proposed
    # A narrow range, such as 0.99 to 0.999, needs digits beyond those that its ends share.
    size = min(abs(proposed) or math.inf, values.high - values.low)
    return values.clip(round(proposed, _DIGITS - 1 - math.floor(math.log10(size))))

"""A trained deep agent that acts and no longer learns."""

from collections.abc import Mapping
from os import PathLike
from statistics import NormalDist
from typing import Any, get_args

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from pydantic import BaseModel

from foray.catalog.resolve import load_task
from foray.errors import InvalidInput, unknown
from foray.inspection.schemas import Mode
from foray.records import Arrays, Floats, RunSpec
from foray.validation import parse
from foray_worker.agents.base import Beliefs
from foray_worker.agents.deep import policy as deep


class Policy:
    """A trained agent, as `load_policy` gives it.

    Its attribute `seed` decides its Thompson draw, which stays the same until `seed` is changed.
    """

    def __init__(self, spec: RunSpec, weights: Arrays, seed: int = 0) -> None:
        self.seed = seed
        self._facts = load_task(spec.environment, spec.environment_params).facts
        self._agent = deep.load_policy(spec, weights)

    def beliefs(self, observation: ArrayLike) -> Beliefs:
        """Each action's expected return and, given a posterior, its deviation and drawn value."""
        seen = np.asarray(observation, self._facts.observation_dtype)
        if seen.shape != self._facts.observation_shape:
            expected = self._facts.observation_shape
            raise InvalidInput(f"expected shape {expected}, not {seen.shape}", field="observation")
        mean, *rest = self._agent.beliefs(seen[None], np.random.default_rng(self.seed))
        assert mean is not None
        return Beliefs(mean[0], *(None if rows is None else rows[0] for rows in rest))

    def act(self, observation: ArrayLike, mode: Mode = "mean", quantile: float = 0.1) -> int:
        """The action for one observation.

        The mode ``mean`` takes the largest expected return, ``draw`` the largest value under the
        Thompson draw, and ``cautious`` the largest lower `quantile` of the return.
        """
        return int(preferences(self.beliefs(observation), mode, quantile).argmax())


def preferences(beliefs: Beliefs, mode: Mode, quantile: float) -> Floats:
    """The values whose largest a `mode` picks. `cautious` is the BDQN paper's A.9."""
    if mode not in get_args(Mode):
        raise InvalidInput(unknown("mode", mode, get_args(Mode)), field="mode")
    if mode == "mean":
        return beliefs.mean
    if beliefs.draw is None or beliefs.deviation is None:
        raise InvalidInput("this agent has no posterior, so it acts by mean", field="mode")
    if mode == "draw":
        return beliefs.draw
    if not 0 < quantile <= 0.5:
        raise InvalidInput(f"must be above 0 and at most 0.5, not {quantile}", field="quantile")
    return beliefs.mean + NormalDist().inv_cdf(quantile) * beliefs.deviation


def load_policy(
    path: str | PathLike[str], run: BaseModel | Mapping[str, Any], *, seed: int = 0
) -> Policy:
    """Load the ``weights`` artifact saved at `path`.

    `run` describes the run that made it. Pass ``client.run(ID)``, the run's JSON from REST, or a
    run folder's ``run.json`` read into a dict. `seed` decides the Thompson draw.
    """
    if not isinstance(run, BaseModel | Mapping):
        raise InvalidInput(
            f"expected client.run(ID), or a run.json read into a dict, not {run!r}", field="run"
        )
    return Policy(parse(RunSpec, dict(run), "run"), safetensors.numpy.load_file(path), seed)

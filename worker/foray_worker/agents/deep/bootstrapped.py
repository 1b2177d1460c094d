"""Bootstrapped DQN (Osband et al., 2016), with randomised priors (Osband et al., 2018)."""

import numpy as np
from torch import Tensor

from foray.catalog.algorithms.deep_params import BootstrappedParams
from foray.records import Arrays, Integers
from foray_worker.agents.base import Beliefs, Context, Observations, Snapshot, Transitions
from foray_worker.agents.deep.learner import DeepAgent, double_q, floats, greedy, prefixed
from foray_worker.agents.deep.replay import Batch


class BootstrappedDQN(DeepAgent[BootstrappedParams]):
    def __init__(self, params: BootstrappedParams, context: Context) -> None:
        outputs = params.heads * len(context.facts.action_names)
        super().__init__(params, context, outputs, params.heads)
        self.prior = self._network(outputs) if params.prior_scale else None
        if self.prior:
            self.prior.randomise(self.rng)
            self.policy_tensors |= prefixed("prior", self.prior.tensors)
        self.followed = self.rng.integers(params.heads, size=context.streams)
        """The head that each stream follows in its present episode."""

    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs:
        inputs = self._inputs(observations)
        (values,) = map(floats, self._with_prior(inputs, self.online(inputs)))
        return Beliefs(values.mean(axis=0), values.std(axis=0), values[rng.integers(len(values))])

    def load_weights(self, arrays: Arrays) -> None:
        super().load_weights(arrays)
        if self.prior:
            self.prior.refresh()

    def snapshot(self) -> Snapshot:
        snapshot = super().snapshot()
        snapshot.state["followed"] = self.followed.tolist()
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self.followed = np.array(snapshot.state["followed"])

    def _with_prior(self, inputs: Tensor, *outputs: Tensor) -> list[Tensor]:
        """Networks' `outputs` on `inputs` as [heads, batch, actions] values."""
        if self.prior:
            prior = self.prior(inputs)
            outputs = tuple(each.add_(prior, alpha=self.params.prior_scale) for each in outputs)
        return [each.view(len(inputs), -1, self.actions).transpose(0, 1) for each in outputs]

    def _explore(self, observations: Observations) -> Integers:
        return greedy(self._values(observations)[self.followed, np.arange(len(observations))])

    def _acting_values(self, observations: Tensor, *noise: Tensor) -> Tensor:
        inputs = self.online.inputs(observations)
        return self._with_prior(inputs, self.online(inputs))[0]

    def _backpropagate(self, batch: Batch, features: Tensor, *noise: Tensor) -> Tensor:
        following, head = self.online.inputs(batch.next_observations), self.online.head
        outputs = self.online(following), self.target(following)
        targets = double_q(batch, *self._with_prior(following, *outputs))
        (values,) = self._with_prior(self.online.inputs(batch.observations), head(features))
        slopes = self._slopes(values, batch.actions.expand(len(values), -1, -1), targets)
        return head.backward(features, slopes.transpose(0, 1).flatten(1))

    def _after_step(self, transitions: Transitions) -> None:
        for stream in transitions.ended.nonzero()[0]:
            self.followed[stream] = self.rng.integers(self.params.heads)

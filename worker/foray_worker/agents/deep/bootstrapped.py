"""Bootstrapped DQN (Osband et al., 2016), with randomised priors (Osband et al., 2018)."""

import numpy as np
from torch import Tensor

from foray.catalog.algorithms.deep_params import BootstrappedParams
from foray.records import Integers
from foray_worker.agents.base import Beliefs, Context, Observations, Snapshot, Transitions
from foray_worker.agents.deep.learner import DeepAgent, double_q, floats, prefixed
from foray_worker.agents.deep.network import Network
from foray_worker.agents.deep.replay import Batch


class BootstrappedDQN(DeepAgent[BootstrappedParams]):
    def __init__(self, params: BootstrappedParams, context: Context) -> None:
        outputs = params.heads * len(context.facts.action_names)
        super().__init__(params, context, outputs)
        self.prior = self._create_network(outputs) if params.prior_scale else None
        if self.prior:
            self.policy_tensors |= prefixed("prior", self.prior.tensors)
        self.followed = self.rng.integers(params.heads, size=context.streams)
        """The head that each stream follows in its present episode."""

    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs:
        (values,) = map(floats, self._heads(self._inputs(observations), self.online))
        drawn = values[:, rng.integers(self.params.heads)]
        return Beliefs(values.mean(axis=1), values.std(axis=1), drawn)

    def snapshot(self) -> Snapshot:
        snapshot = super().snapshot()
        snapshot.state["followed"] = self.followed.tolist()
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self.followed = np.array(snapshot.state["followed"])

    def _heads(self, inputs: Tensor, *networks: Network) -> list[Tensor]:
        """Each network's [batch, heads, actions] values, with the prior added."""
        values = [network(inputs) for network in networks]
        if self.prior:
            prior = self.prior(inputs)
            values = [value.add(prior, alpha=self.params.prior_scale) for value in values]
        return [value.view(len(inputs), self.params.heads, self.actions) for value in values]

    def _explore(self, observations: Observations) -> Integers:
        values = self._values(observations)[np.arange(len(observations)), self.followed]
        actions: Integers = values.argmax(axis=1)
        return actions

    def _acting_values(self, observations: Tensor, *noise: Tensor) -> Tensor:
        return self._heads(self.online.inputs(observations), self.online)[0]

    def _regression(self, batch: Batch, *noise: Tensor) -> tuple[Tensor, Tensor]:
        following = self.online.inputs(batch.next_observations)
        targets = double_q(batch, *self._heads(following, self.online, self.target))
        (values,) = self._heads(self.online.inputs(batch.observations), self.learning)
        taken = batch.actions[:, None].expand(-1, self.params.heads, 1)
        return values.gather(2, taken).squeeze(2), targets

    def _after_step(self, transitions: Transitions) -> None:
        for stream in transitions.ended.nonzero()[0]:
            self.followed[stream] = self.rng.integers(self.params.heads)

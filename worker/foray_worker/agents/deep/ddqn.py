"""Double DQN (van Hasselt et al., 2016)."""

import numpy as np
from torch import Tensor

from foray.catalog.algorithms.deep_params import DDQNParams
from foray.records import Integers
from foray_worker.agents.base import Beliefs, Context, Observations
from foray_worker.agents.deep.learner import DeepAgent, double_q, floats, greedy
from foray_worker.agents.deep.replay import Batch


class DDQN(DeepAgent[DDQNParams]):
    def __init__(self, params: DDQNParams, context: Context) -> None:
        super().__init__(params, context, outputs=len(context.facts.action_names))

    @property
    def epsilon(self) -> float:
        params = self.params
        progress = min((self.steps - params.warmup_steps) / params.epsilon_steps, 1.0)
        return params.epsilon_start + progress * (params.epsilon_end - params.epsilon_start)

    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs:
        return Beliefs(floats(self.online(self._inputs(observations))))

    def _explore(self, observations: Observations) -> Integers:
        if self.params.exploration == "boltzmann":
            # The largest of logits plus Gumbel noise is a draw from their softmax.
            logits = self._values(observations).astype(np.float64) / self.params.temperature
            return greedy(logits + self.rng.gumbel(size=logits.shape))
        epsilon, streams = self.epsilon, len(observations)
        wandering = [s for s, u in enumerate(self.rng.random(streams).tolist()) if u < epsilon]
        if len(wandering) == streams:
            return self.rng.integers(self.actions, size=streams)
        actions = greedy(self._values(observations))
        for stream in wandering:
            actions[stream] = self.rng.integers(self.actions)
        return actions

    def _acting_values(self, observations: Tensor, *noise: Tensor) -> Tensor:
        return self.online(self.online.inputs(observations))

    def _backpropagate(self, batch: Batch, features: Tensor, *noise: Tensor) -> Tensor:
        following, head = self.online.inputs(batch.next_observations), self.online.head
        targets = double_q(batch, self.online(following), self.target(following))
        return head.backward(features, self._slopes(head(features), batch.actions, targets))

    def _report(self) -> None:
        super()._report()
        if self.params.exploration == "epsilon_greedy":
            self._log("epsilon", self.epsilon)

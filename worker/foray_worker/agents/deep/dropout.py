"""Double DQN that explores by dropout on its features (BDQN paper, A.6)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foray.catalog.algorithms.deep_params import DropoutParams
from foray.records import Integers
from foray_worker.agents.base import Beliefs, Context, Observations
from foray_worker.agents.deep.device import upload
from foray_worker.agents.deep.learner import DeepAgent, double_q, floats, greedy
from foray_worker.agents.deep.replay import Batch


class DropoutDDQN(DeepAgent[DropoutParams]):
    def __init__(self, params: DropoutParams, context: Context) -> None:
        super().__init__(params, context, outputs=len(context.facts.action_names))

    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs:
        features = self.online.features(self._inputs(observations))
        mask = upload(self._mask(len(observations), rng), self.torch_device)
        mask_variance = self.params.dropout / (1 - self.params.dropout)
        variance = features.square() @ self.online.head.weight.square().T * mask_variance
        return Beliefs(
            floats(self.online.head(features)),
            floats(variance.sqrt()),
            floats(self.online.head(features * mask)),
        )

    def _mask(self, rows: int, rng: np.random.Generator) -> NDArray[Any]:
        kept = rng.random((rows, self.params.features), np.float32) >= self.params.dropout
        return kept * np.float32(1 / (1 - self.params.dropout))

    def _explore(self, observations: Observations) -> Integers:
        return greedy(self._values(observations, self._mask(len(observations), self.rng)))

    def _acting_values(self, observations: Tensor, *noise: Tensor) -> Tensor:
        (mask,) = noise
        return self.online.head(self.online.features(self.online.inputs(observations)) * mask)

    def _update_noise(self) -> tuple[NDArray[Any], ...]:
        return (self._mask(self.params.batch_size, self.rng),)

    def _backpropagate(self, batch: Batch, features: Tensor, *noise: Tensor) -> Tensor:
        (mask,) = noise
        following, head = self.online.inputs(batch.next_observations), self.online.head
        targets = double_q(batch, self.online(following), self.target(following))
        kept = features * mask
        return head.backward(kept, self._slopes(head(kept), batch.actions, targets)).mul_(mask)

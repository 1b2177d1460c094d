"""What the deep agents share: the schedule, the gradient step, reports and checkpoints."""

import json
from abc import abstractmethod
from math import isfinite
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foray.catalog.algorithms.deep_params import DeepParams
from foray.records import Arrays, Floats, Integers, Metric
from foray_worker.agents.base import (
    Agent,
    Beliefs,
    Context,
    Observations,
    Snapshot,
    TrainingDiverged,
    Transitions,
)
from foray_worker.agents.deep.device import Graphed, choose_device, download, upload
from foray_worker.agents.deep.network import Network
from foray_worker.agents.deep.optimizers import OPTIMIZERS
from foray_worker.agents.deep.replay import Batch, Replay

P = TypeVar("P", bound=DeepParams)

_PROBES = 128
_DIVISIONS = {"sum": 0, "mean": 1, "mean_twice": 2}


def double_q(batch: Batch, choosing: Tensor, valuing: Tensor) -> Tensor:
    """r + γ·valuing[argmax choosing], as [batch, 1] (van Hasselt et al., 2016, Eq. 4)."""
    following = valuing.gather(-1, choosing.argmax(-1, keepdim=True))
    return torch.addcmul(batch.rewards, batch.discounts, following)


class DeepAgent(Agent, Generic[P]):
    """A subclass says how it values actions, how it picks among them, and what it regresses to.

    All randomness comes from one NumPy generator, so a run can move between kinds of device.
    """

    greedy_on_beliefs = True

    def __init__(self, params: P, context: Context, outputs: int, heads: int | None = None) -> None:
        torch.set_num_threads(context.threads)
        self.params = params
        self.context = context
        self.torch_device = choose_device(context.device)
        self.device = str(self.torch_device)
        self.actions = len(context.facts.action_names)
        self.rng = np.random.default_rng(context.seed)
        self.steps = 0
        self.replay = Replay(params, context.facts, context.streams, self.torch_device)
        self.online, self.target = self._network(outputs), self._network(outputs)
        self.online.randomise(self.rng)
        self.target.copy_from(self.online)
        self.probes = torch.empty(0)
        """Observations from the warm-up, on which statistics are measured."""

        self._optimizer = OPTIMIZERS[params.optimizer](
            params, self.online.weights, self.online.gradient
        )
        self._loss_factor = 2 if params.loss == "mse" else 1
        reduction = params.batch_size ** -_DIVISIONS[params.loss_reduction] / (heads or 1)
        self._loss_scale = self._loss_factor * reduction
        shape = (params.batch_size, 1) if heads is None else (heads, params.batch_size, 1)
        self._losses = torch.zeros(shape, device=self.torch_device)
        self._updates = 0
        self._learn_from = params.warmup_steps
        self._update = Graphed(self._gradient_step, self.torch_device)
        self._evaluate = Graphed(self._acting_values, self.torch_device)

        self.policy_tensors = prefixed("network", self.online.tensors)
        """What acting needs. Like `training_tensors`, only ever changed in place."""
        self.training_tensors = {
            **prefixed("target", self.target.tensors),
            **prefixed("optimizer", self._optimizer.state),
            "losses": self._losses,
        }

    @abstractmethod
    def _explore(self, observations: Observations) -> Integers:
        """Choose each stream's action once the warm-up is over."""

    @abstractmethod
    def _acting_values(self, observations: Tensor, *noise: Tensor) -> Tensor:
        """What `_values` returns, computed on the device."""

    @abstractmethod
    def _backpropagate(self, batch: Batch, features: Tensor, *noise: Tensor) -> Tensor:
        """Pass `_slopes` back through the head, and return the loss's slopes at `features`."""

    @abstractmethod
    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs: ...

    def _update_noise(self) -> tuple[NDArray[Any], ...]:
        """Random arrays for one call of `_backpropagate`."""
        return ()

    def _after_step(self, transitions: Transitions) -> None:
        """Periodic work, from the warm-up's last step on. The target is copied after it."""

    def act(self, observations: Observations) -> Integers:
        if self.steps < self.params.warmup_steps:
            return self.rng.integers(self.actions, size=len(observations))
        return self._explore(observations)

    def learn(self) -> None:
        if self.steps < self._learn_from:
            return
        for _ in range(self._times_due(self.params.train_period)):
            rows = self.replay.sample(self.params.batch_size, self.rng)
            self._update(*self.replay.pack(rows), *self._update_noise())
            self._updates += 1

    def observe(self, transitions: Transitions) -> None:
        self.replay.add(transitions)
        self.steps += self.context.streams
        if self.steps < self.params.warmup_steps:
            return
        if self._warmup_ends():
            rows = self.replay.sample(_PROBES, self.rng)
            self.probes = self._fetch(rows).observations.contiguous()
        self._after_step(transitions)
        if self._times_due(self.params.target_period):
            self.target.copy_from(self.online)
        # Reported here and not in `learn`, so that a checkpoint at this step comes after it.
        if self._times_due(self.params.log_period):
            self._report()

    def exploit(self, observations: Observations, rng: np.random.Generator) -> Integers:
        return self.beliefs(observations, rng).best_actions(rng)

    def abandon_episodes(self) -> None:
        self.replay.abandon_episodes()

    def weights(self) -> Arrays:
        return {name: download(tensor) for name, tensor in self.policy_tensors.items()}

    def load_weights(self, arrays: Arrays) -> None:
        """Take on what `weights` gave."""
        _load(self.policy_tensors, arrays)
        self.online.refresh()

    def snapshot(self) -> Snapshot:
        replay = self.replay.snapshot()
        tensors = {**self.policy_tensors, **self.training_tensors, "probes": self.probes}
        return Snapshot(
            state={
                "steps": self.steps,
                "updates": self._updates,
                "learn_from": self._learn_from,
                # As text, because many JSON libraries stop at 64 bits.
                "rng": json.dumps(self.rng.bit_generator.state),
                "replay": replay.state,
            },
            arrays={name: download(tensor) for name, tensor in tensors.items()},
            chunks=replay.chunks,
        )

    def restore(self, snapshot: Snapshot) -> None:
        state = snapshot.state
        self.steps, self._updates = state["steps"], state["updates"]
        self._learn_from = state["learn_from"]
        self.rng.bit_generator.state = json.loads(state["rng"])
        self.load_weights(snapshot.arrays)
        _load(self.training_tensors, snapshot.arrays)
        self.target.refresh()
        self.probes = torch.tensor(snapshot.arrays["probes"], device=self.torch_device)
        self.replay.restore(Snapshot(state["replay"], chunks=snapshot.chunks))
        if self.steps and not snapshot.chunks:
            self._learn_from = self.steps + self.params.warmup_steps
            self.context.recorder.note(
                "replay_refilled",
                f"The replay was not kept, so at step {self.steps:,} it started empty, and "
                f"learning paused for {self.params.warmup_steps:,} steps while it refilled.",
            )

    def _network(self, outputs: int) -> Network:
        shape = self.context.facts.observation_shape
        return Network(self.params, shape, outputs, self.torch_device)

    def _times_due(self, period: int, start: int = 0) -> int:
        """How many multiples of `period` after `start` the last step of all streams passed."""
        steps = self.steps - start
        return steps // period - (steps - self.context.streams) // period

    def _warmup_ends(self) -> bool:
        return self.steps - self.context.streams < self.params.warmup_steps <= self.steps

    def _values(self, observations: Observations, *noise: NDArray[Any]) -> NDArray[Any]:
        """The values that the streams act by."""
        values: NDArray[Any] = self._evaluate(observations, *noise).cpu().numpy()
        if not isfinite(values.sum()):
            raise self._diverged()
        return values

    def _inputs(self, observations: Observations) -> Tensor:
        array = np.array(observations, self.context.facts.observation_dtype)
        return self.online.inputs(upload(array, self.torch_device))

    def _fetch(self, rows: Integers) -> Batch:
        return self.replay.unpack(*(upload(a, self.torch_device) for a in self.replay.pack(rows)))

    def _gradient_step(self, frames: Tensor, outcomes: Tensor, *noise: Tensor) -> Tensor:
        batch, online = self.replay.unpack(frames, outcomes), self.online
        features = online.trace(online.inputs(batch.observations))
        online.backward(self._backpropagate(batch, features, *noise))
        self._optimizer.step()
        online.refresh()
        return self._losses

    def _slopes(self, values: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """The loss's gradient with respect to `values`, of which `actions` were taken."""
        errors = values.gather(-1, actions).sub_(targets)
        slopes = errors.clamp(-1, 1) if self.params.loss == "huber" else errors
        # Half the squared error where the slope is the error, and Huber's line elsewhere.
        self._losses.addcmul_(slopes, errors.sub(slopes, alpha=0.5), value=self._loss_factor)
        return torch.zeros_like(values).scatter_(-1, actions, slopes * self._loss_scale)

    def _diverged(self) -> TrainingDiverged:
        loss = self._losses.mean().item()
        cause = (
            "the action values are no longer finite" if isfinite(loss) else f"the loss is {loss}"
        )
        return TrainingDiverged(
            f"Training diverged by step {self.steps:,}: {cause.replace('nan', 'NaN')}. "
            "Try a lower learning_rate, or set max_gradient_norm."
        )

    def _log(self, name: str, value: float) -> None:
        self.context.recorder.metric(Metric(name, self.steps, value))

    def _report(self) -> None:
        if self._updates:
            loss = self._losses.mean().item() / self._updates
            if not isfinite(loss):
                raise self._diverged()
            self._log("loss", loss)
            self._losses.zero_()
            self._updates = 0
        features = self.online.features(self.online.inputs(self.probes))
        self._log("features/live_share", features.any(dim=0).float().mean().item())
        self._log("features/norm", features.norm(dim=1).mean().item())


def greedy(values: NDArray[Any]) -> Integers:
    actions: Integers = values.argmax(axis=1)
    return actions


def floats(tensor: Tensor) -> Floats:
    return download(tensor).astype(np.float64)


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _load(tensors: dict[str, Tensor], arrays: Arrays) -> None:
    for name, tensor in tensors.items():
        tensor.copy_(torch.tensor(arrays[name]).view_as(tensor))

"""Bayesian DQN (Azizzadenesheli and Anandkumar, 2018): Thompson sampling on the last layer."""

from collections.abc import Iterator
from math import sqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from foray.catalog.algorithms.deep import FORWARD_CHUNK
from foray.catalog.algorithms.deep_params import BDQNParams
from foray.records import Integers
from foray_worker.agents.base import (
    Beliefs,
    Context,
    Observations,
    Snapshot,
    TrainingDiverged,
    Transitions,
)
from foray_worker.agents.deep import posterior, statistics
from foray_worker.agents.deep.calibration import Calibration
from foray_worker.agents.deep.device import download, upload
from foray_worker.agents.deep.learner import DeepAgent, double_q, floats, greedy
from foray_worker.agents.deep.replay import Batch

_PREDICTIONS_PER_REPORT = 10
_GOLDEN_RATIO = (1 + sqrt(5)) / 2
# Each is at least this many times as late as the last, so their number grows as log(steps).
_SUMMARY_SPACING = 1.03
_SPECTRUM_SPACING = 1.5
_GPU_CHUNK = 16 * FORWARD_CHUNK


class BDQN(DeepAgent[BDQNParams]):
    def __init__(self, params: BDQNParams, context: Context) -> None:
        super().__init__(params, context, outputs=0)
        shape, device = (self.actions, params.features), self.torch_device
        self.mean = torch.zeros(shape, device=device)
        self.draw = torch.zeros(shape, device=device)
        self.acting = torch.zeros((context.streams, *shape), device=device)
        identities = torch.eye(params.features, dtype=torch.float64, device=device)
        self.factor = identities.repeat(self.actions, 1, 1)
        if params.initial_head == "prior":
            self.factor /= sqrt(params.prior_variance)
        else:
            self.mean.copy_(torch.from_numpy(self.rng.normal(0, 0.01, shape)))
        self._released_start = params.initial_head == "released_code"
        if self._released_start and params.sample_scale:
            # A draw's covariance, sample_scale·P⁻¹, is then the identity.
            self.factor *= sqrt(params.sample_scale)
        self.policy_tensors |= {"posterior.mean": self.mean, "posterior.cholesky": self.factor}
        self.training_tensors |= {"draw": self.draw, "acting": self.acting}

        self._predicting = self.draw if params.gradient_weights == "sample" else self.mean
        # After sweeps the draw is a value function of its own, which its targets must come from.
        self._valuing = self._predicting if params.sweeps > 1 else self.mean
        self._calibration = Calibration(params.discount)
        self._predicted_share = _PREDICTIONS_PER_REPORT * context.streams / params.log_period
        # The features of the latest observations. A CUDA graph writes them in place.
        self._acted_on = torch.empty(0)
        self._next_summary = self._next_spectrum = 0

    def act(self, observations: Observations) -> Integers:
        if self._released_start and self.steps < self.params.warmup_steps:
            self.acting.copy_(self._sample(len(self.acting)))
            return self._explore(observations)
        return super().act(observations)

    def beliefs(self, observations: Observations, rng: np.random.Generator) -> Beliefs:
        features = self.online.features(self._inputs(observations)).double()
        mean = self.mean.double()
        return Beliefs(
            floats(linear(features, mean)),
            floats(posterior.deviations(self.factor, features)),
            floats(linear(features, mean + self._noise(1, rng)[:, :, 0])),
        )

    def abandon_episodes(self) -> None:
        super().abandon_episodes()
        self._calibration.abandon()

    def snapshot(self) -> Snapshot:
        snapshot = super().snapshot()
        snapshot.state |= {"next_summary": self._next_summary, "next_spectrum": self._next_spectrum}
        snapshot.arrays |= self._calibration.snapshot()
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._next_summary = snapshot.state["next_summary"]
        self._next_spectrum = snapshot.state["next_spectrum"]
        self._calibration.restore(snapshot.arrays)

    def _explore(self, observations: Observations) -> Integers:
        return greedy(self._values(observations))

    def _acting_values(self, observations: Tensor, *noise: Tensor) -> Tensor:
        self._acted_on = self.online.features(self.online.inputs(observations))
        return torch.bmm(self.acting, self._acted_on.unsqueeze(2)).squeeze(2)

    def _backpropagate(self, batch: Batch, features: Tensor, *noise: Tensor) -> Tensor:
        values = linear(features, self._predicting)
        targets = self._targets(batch, "double", training=self.params.batch_norm_next_states)
        return self._slopes(values, batch.actions, targets).mm(self._predicting)

    def _targets(self, batch: Batch, rule: str, *, training: bool = False) -> Tensor:
        """By a `rule` of `regression_target`."""
        following = self.online.inputs(batch.next_observations)
        network = self.online if rule == "online_max" else self.target
        choosing = values = linear(network.features(following, training=training), self._valuing)
        if rule == "double":
            choosing = linear(self.online.features(following, training=training), self.draw)
        return double_q(batch, choosing, values)

    def _after_step(self, transitions: Transitions) -> None:
        params, first = self.params, self._warmup_ends()
        self._calibrate(transitions)
        if self._rebuild_due():
            self._rebuild()
        if params.sweeps > 1:
            return
        if first or self._times_due(params.sample_period):
            self.draw.copy_(self._sample(1)[0])
            if not (params.acting_sample_period or params.sample_each_episode):
                self.acting.copy_(self.draw)
        if params.acting_sample_period or params.sample_each_episode:
            period = params.acting_sample_period
            if first or (period and self._times_due(period)):
                self.acting.copy_(self._sample(len(self.acting)))
            elif params.sample_each_episode:
                for stream in transitions.ended.nonzero()[0].tolist():
                    self.acting[stream] = self._sample(1)[0]

    def _rebuild_due(self) -> bool:
        params = self.params
        if self._warmup_ends() and (params.initial_head == "prior" or params.sweeps > 1):
            return True
        start = params.warmup_steps if self._released_start else 0
        waited = self.steps >= max(self._learn_from, start + params.posterior_period)
        return waited and self._times_due(params.posterior_period, start) > 0

    def _noise(self, count: int, rng: np.random.Generator) -> Tensor:
        """[actions, d, count] draws from N(0, sample_scale·P⁻¹)."""
        normals = rng.normal(0, sqrt(self.params.sample_scale), (*self.mean.shape, count))
        return posterior.correlate(self.factor, upload(normals, self.torch_device))

    def _sample(self, count: int) -> Tensor:
        """[count, actions, d] heads."""
        return self.mean + self._noise(count, self.rng).permute(2, 0, 1)

    def _chunks(self, rows: Integers, counts: Integers) -> Iterator[tuple[int, Batch, Tensor]]:
        """Batches that each took one action: the action, the batch, and its [n, 1] counts."""
        size = FORWARD_CHUNK if self.torch_device.type == "cpu" else _GPU_CHUNK
        taken = self.replay.actions(rows)
        for action in range(self.actions):
            (chosen,) = (taken == action).nonzero()
            for start in range(0, len(chosen), size):
                part = chosen[start : start + size]
                weights = upload(counts[part, None].astype(np.float64), self.torch_device)
                yield action, self._fetch(rows[part]), weights

    def _rebuild(self) -> None:
        params = self.params
        rows, counts = self.replay.subset(params.posterior_batch, self.rng)
        gram = torch.zeros_like(self.factor)
        moments = gram.new_zeros((*self.mean.shape, 1))
        data: list[list[posterior.Steps]] = [[] for _ in range(self.actions)]
        for action, batch, weights in self._chunks(rows, counts):
            features = self._features(batch.observations)
            weighted = (features * weights).T
            gram[action].addmm_(weighted, features)
            if params.sweeps > 1:
                following = self._features(batch.next_observations)
                data[action].append(
                    posterior.Steps(features, following, batch.rewards, batch.discounts, weights)
                )
            else:
                targets = self._targets(batch, params.regression_target)
                moments[action].addmm_(weighted, targets.double())
        self._factorise(gram)

        before = self.mean.clone()
        if params.sweeps > 1:
            self._sweep(data)
        else:
            self.mean.copy_(
                posterior.solve_mean(self.factor, moments, params.noise_variance)[..., 0]
            )
        if self.steps >= self._next_summary:
            totals = np.bincount(self.replay.actions(rows), counts, self.actions).astype(np.int64)
            self._summarise(totals, shift=(self.mean - before).norm().item())

    def _features(self, observations: Tensor) -> Tensor:
        return self.online.features(self.online.inputs(observations)).double()

    def _factorise(self, gram: Tensor) -> None:
        params = self.params
        factor = posterior.factorise(gram, params.prior_variance, params.noise_variance)
        if factor is not None:
            self.factor.copy_(factor)
        elif gram.isfinite().all():
            raise TrainingDiverged(
                f"Training diverged by step {self.steps:,}: the features are too large for the "
                "posterior to be solved. Try a lower learning_rate or prior_variance."
            )
        else:
            raise self._diverged()

    def _sweep(self, data: list[list[posterior.Steps]]) -> None:
        # The column without noise gives a mean that the draw has not coloured.
        noise = self._noise(1, self.rng)
        heads = posterior.iterate_values(
            self.factor,
            data,
            self.mean.double(),
            torch.cat([torch.zeros_like(noise), noise], dim=2),
            self.params.noise_variance,
            self.params.sweeps,
        )
        self.mean.copy_(heads[:, :, 0])
        self.draw.copy_(heads[:, :, 1])
        self.acting.copy_(self.draw)

    def _summarise(self, counts: Integers, shift: float) -> None:
        # A generator of its own, so that how often a run reports does not change it.
        noise = self._noise(statistics.OVERRULE_DRAWS, np.random.default_rng(self.steps))
        summary = statistics.summarise(
            self.mean.double(), self.factor, counts, self._features(self.probes), noise
        )
        for name, value in {**summary, "mean_shift": shift}.items():
            self._log(f"posterior/{name}", value)
        period = self.params.log_period
        next_period = (self.steps // period + 1) * period
        self._next_summary = max(int(self.steps * _SUMMARY_SPACING), next_period)
        if self.steps >= self._next_spectrum:
            eigenvalues = download(posterior.covariance_eigenvalues(self.factor).float())
            self.context.recorder.arrays("spectrum", self.steps, {"eigenvalues": eigenvalues})
            self._next_spectrum = int(self.steps * _SPECTRUM_SPACING)

    def _calibrate(self, transitions: Transitions) -> None:
        calibration = self._calibration
        # A fixed period would fall on the same step of every episode of a fixed length.
        if self.steps * _GOLDEN_RATIO % 1 < self._predicted_share and not self._warmup_ends():
            action = transitions.actions.item(0)
            head = self.mean[action], self.factor[action]
            calibration.predict(*posterior.predict(*head, self._acted_on[0]))
        if not calibration.waiting:
            return
        calibration.receive(transitions.rewards.item(0))
        if transitions.terminated.item(0):
            calibration.settle(0.0)
        elif transitions.ended.item(0):
            features = self.online.features(self._inputs(transitions.next_observations[:1]))
            calibration.settle(linear(features, self.mean).max().item())

    def _report(self) -> None:
        super()._report()
        for name, value in self._calibration.report().items():
            self._log(f"posterior/{name}", value)

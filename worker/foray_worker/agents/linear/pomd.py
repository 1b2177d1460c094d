"""Optimistic policy optimization by mirror descent (Shani et al., 2020)."""

from math import log, sqrt

import numpy as np

from foray.catalog.algorithms.linear import POMDParams
from foray.records import Floats
from foray_worker.agents.base import Beliefs, Context
from foray_worker.agents.linear.episodic import Tables, Trajectory
from foray_worker.agents.linear.policy_optimization import Backup, PolicyOptimizer


class POMD(PolicyOptimizer):
    def __init__(self, params: POMDParams, context: Context) -> None:
        super().__init__(params, context)
        self._params = params
        self._models = 1 if self.stationary else self.horizon
        self._model_of_step = np.arange(self.horizon) % self._models
        self._visits = np.zeros((self._models, self.states * self.actions))
        self._reward_sums = np.zeros_like(self._visits)
        self._arrivals = np.zeros((*self._visits.shape, self.states))

    def _bonus(self) -> Floats:
        horizon, states, actions = self.shape
        steps = horizon * self.planned_episodes()
        events = states * actions * horizon * steps / self._params.delta
        radius = sqrt(2 * log(2 * events)) + horizon * sqrt(4 * states * log(3 * events))
        bonus: Floats = self._params.bonus_scale * radius / np.sqrt(np.maximum(self._visits, 1))
        return bonus

    def _empirical_model(self) -> tuple[Floats, Floats]:
        # An episode's last step shows no next state, so arrivals have their own total.
        departures = self._arrivals.sum(axis=-1, keepdims=True)
        return (
            self._reward_sums / np.maximum(self._visits, 1),
            self._arrivals / np.maximum(departures, 1),
        )

    def optimistic_backup(self) -> Backup:
        rewards, transitions = self._empirical_model()
        rewards += self._bonus()

        def backup(step: int, next_values: Floats) -> Floats:
            model = step % self._models
            values: Floats = rewards[model] + transitions[model].dot(next_values)
            return values

        return backup

    def remember(self, trajectory: Trajectory) -> None:
        states, actions, rewards = trajectory
        models, pairs = self._model_of_step, states * self.actions + actions
        np.add.at(self._visits, (models, pairs), 1.0)
        np.add.at(self._reward_sums, (models, pairs), rewards)
        np.add.at(self._arrivals, (models[:-1], pairs[:-1], states[1:]), 1.0)

    def estimate(self) -> Beliefs:
        rewards, transitions = self._empirical_model()
        mean = rewards + np.vecdot(transitions, self.values[1:, None])
        bonus = self._bonus()[self._model_of_step]
        return Beliefs(mean.reshape(self.shape), bonus.reshape(self.shape))

    def statistics(self, trajectory: Trajectory) -> dict[str, float]:
        return {**super().statistics(trajectory), "posterior/bonus": float(self._bonus().mean())}

    def tables(self) -> Tables:
        return {
            **super().tables(),
            "visits": self._visits,
            "reward_sums": self._reward_sums,
            "arrivals": self._arrivals,
        }

"""Optimistic proximal policy optimization (Cai et al., 2020), with rewards that it must learn."""

from foray.catalog.algorithms.linear import OPPOParams
from foray.records import Floats
from foray_worker.agents.base import Context
from foray_worker.agents.linear.policy_optimization import Backup, RidgeOptimizer


class OPPO(RidgeOptimizer):
    def __init__(self, params: OPPOParams, context: Context) -> None:
        super().__init__(params, context)
        self._bonus_scale = params.bonus_scale

    def optimistic_backup(self) -> Backup:
        rewards = self.kernel.predict_rewards()
        optimistic_rewards = rewards.mean + self._bonus_scale * rewards.width()

        def backup(step: int, next_values: Floats) -> Floats:
            following = self.kernel.predict_next(step, next_values)
            values = following.mean + self._bonus_scale * following.width()
            values += optimistic_rewards[step]
            return values

        return backup

    def deviation(self, reward_width: Floats, next_width: Floats) -> Floats:
        return self._bonus_scale * (reward_width + next_width)

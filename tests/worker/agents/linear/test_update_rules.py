"""Each linear agent against a slow, literal reading of its paper, fed the same episodes."""

from math import log, sqrt

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge as ReferenceRidge

from foray.catalog.environments.mdp import Features
from foray_worker.agents.linear import rlspo
from foray_worker.agents.linear.episodic import Trajectory, greedy, sample_actions
from foray_worker.agents.linear.kernel import make_kernel
from foray_worker.agents.linear.ridge import Ridge
from tests.support.trainers import start

H, S, A = 4, 3, 2
TASK = {"horizon": H, "states": S, "actions": A, "density": 0.7}
ONE_HOT = np.eye(S * A * S).reshape(S, A, S, -1), np.eye(S * A).reshape(S, A, -1)


def agent_for(algorithm, rank=0, preset=None, episodes=12, **params):
    trainer, _ = start(
        algorithm,
        "RandomMDP",
        environment_params={**TASK, "rank": rank},
        params=params,
        preset=preset,
        episodes=episodes,
    )
    return trainer.agent


def some_episodes(count=12):
    rng = np.random.default_rng(0)
    return [
        Trajectory(rng.integers(S, size=H), rng.integers(A, size=H), rng.random(H))
        for _ in range(count)
    ]


def feed(agent, trajectory):
    agent.episodes += 1
    agent.adopt(agent.revise(trajectory))
    return agent.policy()


def features_of(agent):
    features = agent.context.features
    return ONE_HOT if features.transitions is None else (features.transitions, features.rewards)


def algorithm_1(episodes, psi, phi, alpha, penalty, stationary, optimism):
    """Yield π^(k+1) and V^k. `optimism(part, features, design)` is added to each estimate."""
    policy = np.full((H, S, A), 1 / A)
    history = []
    for k, _ in enumerate(episodes):
        values, q = np.zeros((H + 1, S)), np.zeros((H, S, A))
        for h in reversed(range(H)):
            sigma, lam = penalty * np.eye(psi.shape[-1]), penalty * np.eye(phi.shape[-1])
            b, c = np.zeros(len(sigma)), np.zeros(len(lam))
            for i in range(k):
                states, actions, rewards = episodes[i]
                for t in range(H) if stationary else [h]:
                    x = psi[states[t], actions[t]].T @ history[i][t + 1]
                    sigma += np.outer(x, x)
                    b += x * (history[i][t + 1, states[t + 1]] if t + 1 < H else 0)
                    lam += np.outer(phi[states[t], actions[t]], phi[states[t], actions[t]])
                    c += phi[states[t], actions[t]] * rewards[t]
            x = np.einsum("sand,n->sad", psi, values[h + 1])
            following = x @ np.linalg.solve(sigma, b) + optimism("transition", x, sigma)
            reward = phi @ np.linalg.solve(lam, c) + optimism("reward", phi, lam)
            q[h] = np.clip(reward + following, 0, H - h)
            values[h] = (q[h] * policy[h]).sum(axis=1)
        history.append(values)
        policy = policy * np.exp(alpha * q)
        policy /= policy.sum(axis=-1, keepdims=True)
        yield policy, values


def width(features, design):
    return np.sqrt(np.einsum("sad,de,sae->sa", features, np.linalg.inv(design), features))


def assert_follows(agent, literal):
    for trajectory, (policy, values) in zip(some_episodes(), literal, strict=True):
        np.testing.assert_allclose(feed(agent, trajectory), policy, atol=1e-9)
        np.testing.assert_allclose(agent.values, values, atol=1e-9)
    assert np.ptp(agent.policy()) > 0.2


RLSPO = {
    "learning_rate": 0.7,
    "regularization": 0.5,
    "transition_variance": 0.09,
    "reward_variance": 0.04,
    "samples": 3,
}
SCALES = {"transition": 0.3, "reward": 0.2}


@pytest.mark.parametrize("stationary", [False, True])
@pytest.mark.parametrize("rank", [0, 3])
def test_rlspo_follows_algorithm_1_draw_for_draw(rank, stationary, monkeypatch):
    agent = agent_for("rlspo", rank, stationary=stationary, **RLSPO)
    psi, phi = features_of(agent)
    agent.kernel = make_kernel(Features(stationary, psi, phi), agent.shape, stationary, 0.5)
    monkeypatch.setattr(agent, "adopt", lambda policy: setattr(agent, "_policy", policy))
    agent.rng, rng = np.random.default_rng(1), np.random.default_rng(1)

    def best_of_m(part, features, design):
        root = np.linalg.inv(np.linalg.cholesky(design)).T
        noises = [SCALES[part] * root @ rng.standard_normal(len(design)) for _ in range(3)]
        return np.max([features @ noise for noise in noises], axis=0)

    assert_follows(agent, algorithm_1(some_episodes(), psi, phi, 0.7, 0.5, stationary, best_of_m))


@pytest.mark.parametrize("stationary", [False, True])
def test_rlspo_in_blocks_follows_algorithm_1_given_the_largest_draw(stationary, monkeypatch):
    monkeypatch.setattr(rlspo, "largest_normal", lambda rng, draws, shape: np.full(shape, 1.3))

    def optimism(part, features, design):
        return 1.3 * SCALES[part] * width(features, design)

    agent = agent_for("rlspo", stationary=stationary, **RLSPO)
    assert_follows(agent, algorithm_1(some_episodes(), *ONE_HOT, 0.7, 0.5, stationary, optimism))


def test_block_and_dense_rlspo_draw_action_values_from_one_distribution():
    blocks, dense = agent_for("rlspo", **RLSPO), agent_for("rlspo", **RLSPO)
    dense.kernel = make_kernel(Features(False, *ONE_HOT), dense.shape, False, 0.5)
    next_values = np.random.default_rng(2).random((H, S))
    draws = []
    for agent in blocks, dense:
        for trajectory in some_episodes():
            agent.kernel.add(trajectory, next_values)
        draws.append(np.array([agent.optimistic_backup()(1, next_values[1]) for _ in range(2_000)]))
    assert stats.ks_2samp(*draws).pvalue.min() > 1e-3
    assert np.abs(np.corrcoef(draws[1].T) - np.eye(S * A)).max() < 0.1


@pytest.mark.parametrize("draws", [1, 25, 10_000])
def test_largest_normal_has_the_distribution_of_a_maximum(draws):
    found = rlspo.largest_normal(np.random.default_rng(0), draws, (5_000,))
    assert stats.kstest(found, lambda x: stats.norm.cdf(x) ** draws).pvalue > 0.01


def test_theory_preset_takes_the_theorems_values():
    agent, d = agent_for("rlspo", preset="theory", episodes=50), S * A * S
    assert agent.learning_rate() == pytest.approx(sqrt(2 * log(2) / (16 * 50)))
    assert (agent.transition_scale**2, agent.reward_scale**2) == pytest.approx((16 * d, d))
    assert agent.samples == 612


def test_doubling_restarts_the_policy_at_each_power_of_two_and_takes_it_for_k():
    agent = agent_for("oppo", doubling=True, learning_rate=None, bonus_scale=0.1)
    uniform, planned = [], []
    for trajectory in some_episodes(9):
        uniform.append(bool((feed(agent, trajectory) == 0.5).all()))
        planned.append(agent.planned_episodes())
    assert planned == [1, 2, 2, 4, 4, 4, 4, 8, 8]
    assert [episode for episode, is_so in enumerate(uniform, start=2) if is_so] == [2, 4, 8]


@pytest.mark.parametrize("beta", [0.0, 0.2])
@pytest.mark.parametrize("stationary", [False, True])
@pytest.mark.parametrize("rank", [0, 3])
def test_oppo_adds_a_bonus_to_the_same_regressions(rank, stationary, beta):
    agent = agent_for("oppo", rank, stationary=stationary, learning_rate=2, bonus_scale=beta)

    def bonus(part, features, design):
        return beta * width(features, design)

    literal = algorithm_1(some_episodes(), *features_of(agent), 2, 1.0, stationary, bonus)
    assert_follows(agent, literal)


@pytest.mark.parametrize("stationary", [False, True])
def test_pomd_evaluates_the_empirical_model_with_its_bonus(stationary):
    episodes, events = some_episodes(), S * A * H * (12 * H) / 0.05

    def literal():
        policy = np.full((H, S, A), 1 / A)
        for k in range(len(episodes)):
            values, q = np.zeros((H + 1, S)), np.zeros((H, S, A))
            for h in reversed(range(H)):
                for s, a in np.ndindex(S, A):
                    seen = [
                        (one, t)
                        for one in episodes[:k]
                        for t in (range(H) if stationary else [h])
                        if (one.states[t], one.actions[t]) == (s, a)
                    ]
                    n = max(len(seen), 1)
                    bonus = sqrt(2 * log(2 * events) / n) + H * sqrt(4 * S * log(3 * events) / n)
                    reward = sum(one.rewards[t] for one, t in seen) / n
                    reached = [values[h + 1, one.states[t + 1]] for one, t in seen if t + 1 < H]
                    q[h, s, a] = min(reward + np.mean(reached or 0) + 0.004 * bonus, H - h)
                values[h] = (q[h] * policy[h]).sum(axis=1)
            policy = policy * np.exp(0.7 * q)
            policy /= policy.sum(axis=-1, keepdims=True)
            yield policy, values

    agent = agent_for("pomd", stationary=stationary, learning_rate=0.7, bonus_scale=0.004)
    assert_follows(agent, literal())


def design_and_returns():
    rows = [
        np.eye(H * S * A)[np.ravel_multi_index((h, one.states[h], one.actions[h]), (H, S, A))]
        for one in some_episodes()
        for h in range(H)
    ]
    returns = [one.rewards[h:].sum() for one in some_episodes() for h in range(H)]
    return np.array(rows), np.array(returns)


def trained(algorithm, **params):
    agent = agent_for(algorithm, **params)
    for trajectory in some_episodes():
        feed(agent, trajectory)
    return agent


def test_psrl_draws_from_the_bayesian_regression_of_returns_to_go():
    agent = trained("linear_psrl", prior_variance=2.0, noise_variance=0.5)
    x, y = design_and_returns()
    covariance = np.linalg.inv(x.T @ x / 0.5 + np.eye(H * S * A) / 2.0)
    mean = covariance @ x.T @ y / 0.5
    estimate = agent.estimate()
    np.testing.assert_allclose(estimate.mean.ravel(), mean)
    np.testing.assert_allclose(estimate.deviation.ravel() ** 2, covariance.diagonal())

    variances = covariance.diagonal().reshape(H, S, A).sum(axis=-1)
    chance = stats.norm.cdf(np.diff(mean.reshape(H, S, A))[..., 0] / np.sqrt(variances))
    chosen = np.mean([agent._explore()[..., 1] for _ in range(4_000)], axis=0)
    np.testing.assert_allclose(chosen, chance, atol=0.03)


RADIUS = sqrt(2 * log(1 / 0.05) + H * S * A * log(1 + 12 / 0.01)) + sqrt(0.01)


def test_ofu_acts_by_the_top_of_the_confidence_interval():
    agent = trained("linear_ofu", radius_scale=0.1)
    x, y = design_and_returns()
    inverse = np.linalg.inv(x.T @ x + 0.01 * np.eye(H * S * A))
    upper = inverse @ x.T @ y + 0.1 * RADIUS * np.sqrt(inverse.diagonal())
    mean, deviation, _ = agent.estimate()
    np.testing.assert_allclose((mean + deviation).ravel(), upper)
    np.testing.assert_array_equal(agent.policy(), greedy(upper.reshape(H, S, A)))


def test_backed_up_targets_include_the_next_steps_bonus():
    agent = trained("linear_ofu", targets="backup", radius_scale=0.1)
    q = np.zeros((H + 1, S, A))
    for h, s, a in reversed(list(np.ndindex(H, S, A))):
        targets = [
            one.rewards[h] + (q[h + 1, one.states[h + 1]].max() if h + 1 < H else 0)
            for one in some_episodes()
            if (one.states[h], one.actions[h]) == (s, a)
        ]
        q[h, s, a] = sum(targets) / (len(targets) + 0.01) + 0.1 * RADIUS / sqrt(len(targets) + 0.01)
    np.testing.assert_allclose(agent.action_values(agent.estimate().deviation), q[:H])
    np.testing.assert_array_equal(agent.policy(), greedy(q[:H]))


def test_ridge_matches_scikit_learn_block_by_block():
    rng = np.random.default_rng(0)
    blocks, x, y = rng.integers(2, size=40), rng.normal(size=(40, 3)), rng.normal(size=40)
    ridge = Ridge(3, 3, 0.7)
    for rows in np.split(np.arange(40), 4):
        ridge.add(blocks[rows], x[rows], y[rows])
    designs = [x[blocks == block].T @ x[blocks == block] + 0.7 * np.eye(3) for block in range(3)]
    for block in 0, 1:
        fit = ReferenceRidge(0.7, fit_intercept=False).fit(x[blocks == block], y[blocks == block])
        np.testing.assert_allclose(ridge.weights[block], fit.coef_)
    np.testing.assert_allclose(ridge.whitener.mT @ ridge.whitener, np.linalg.inv(designs))
    assert ridge.log_det() == pytest.approx(np.linalg.slogdet(designs).logabsdet.sum())


def test_ties_are_broken_at_random_and_a_worse_action_is_never_taken():
    policy = greedy(np.tile([1.0, 0.0, 1.0], (4_000, 1)))
    counts = np.bincount(sample_actions(policy, np.random.default_rng(0)))
    np.testing.assert_allclose(counts / 4_000, [0.5, 0, 0.5], atol=0.03)
    assert counts[1] == 0

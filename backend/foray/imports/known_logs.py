"""The names under which well-known tools log steps and returns. One row adds a tool.

A row serves every format that has named columns or series: CSV, JSON, TensorBoard and MLflow.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from foray.imports import columns
from foray.imports.drafts import Draft
from foray.imports.finishing import environment_of
from foray.imports.schemas import Overrides
from foray.records import Phase
from foray.runs.applying_corrections import family_of

ATARI_FRAMES = 4


@dataclass(frozen=True)
class KnownLog:
    tool: str
    steps: str | None
    """The column of steps. None if the tool has none of its own."""
    train: str | None
    evaluation: str | None
    marks: tuple[str, ...] = ()
    """Names that must be there too, where those of the returns are common ones."""
    means: bool = True
    sampled: bool = False
    """Whether the tool may write only some of its episodes."""
    logs_at_steps: bool = False
    """Whether the step of a TensorBoard or MLflow point is the number of steps taken."""
    adjust: Callable[[Draft, Overrides], None] | None = None


def _cleanrl(draft: Draft, overrides: Overrides) -> None:
    train, final = draft.returns.get("train"), draft.returns.get("eval")
    # With --save-model it plays ten episodes after training, and logs them at 0 to 9.
    if train and final and np.array_equal(final.x, np.arange(len(final.x))):
        timed = final.elapsed is not None and train.elapsed is not None
        if not (timed and np.less(final.elapsed[0], train.elapsed[-1])):  # type: ignore[index]
            logged = np.concatenate([series.x for series in (train, *draft.metrics.values())])
            final.x = np.full(len(final.x), np.nanmax(logged))
    environment = environment_of(draft, overrides) or ""
    if family_of(environment) == "atari" and "noframeskip" in environment.lower():
        # Its statistics are taken under the wrapper that repeats actions.
        draft.frames_per_step = ATARI_FRAMES
        if train and train.length is not None:
            train.length = train.length // ATARI_FRAMES


def _dqn_zoo(draft: Draft, overrides: Overrides) -> None:
    if family_of(environment_of(draft, overrides)) == "atari":
        draft.frames_per_step = ATARI_FRAMES
    # Projects that borrow the format and only evaluate fill the training columns with -1.
    train = draft.returns.get("train")
    if train and "eval" in draft.returns and (train.value == -1).all():
        del draft.returns["train"]
        draft.metrics = {n: s for n, s in draft.metrics.items() if not (s.value == -1).all()}


_RLLIB = "episode_reward_mean"
_RLLIB_2 = "env_runners/episode_return_mean"
_RLLIB_SAMPLER = "sampler_results/episode_reward_mean"
_ZOO_RETURNS = "train_episode_return", "eval_episode_return"

KNOWN_LOGS = (
    KnownLog(
        "CleanRL",
        None,
        "charts/episodic_return",
        "eval/episodic_return",
        marks=("charts/episodic_return",),
        means=False,
        logs_at_steps=True,
        adjust=_cleanrl,
    ),
    KnownLog(
        "Stable-Baselines3",
        "time/total_timesteps",
        "rollout/ep_rew_mean",
        "eval/mean_reward",
        logs_at_steps=True,
    ),
    KnownLog(
        "RLlib",
        "num_env_steps_sampled_lifetime",
        _RLLIB_2,
        f"evaluation/{_RLLIB_2}",
        logs_at_steps=True,
    ),
    KnownLog("RLlib", "timesteps_total", _RLLIB, f"evaluation/{_RLLIB}", logs_at_steps=True),
    KnownLog(
        "RLlib",
        "timesteps_total",
        _RLLIB_SAMPLER,
        f"evaluation/{_RLLIB_SAMPLER}",
        logs_at_steps=True,
    ),
    KnownLog("OpenAI Baselines' PPO", "misc/total_timesteps", "eprewmean", "eval_eprewmean"),
    KnownLog("OpenAI Baselines' DQN", "steps", "mean 100 episode reward", None),
    KnownLog(
        "OpenAI Baselines' DDPG",
        "total/steps",
        "rollout/return",
        "eval/return",
        marks=("rollout/return_history",),
    ),
    KnownLog("Spinning Up", "TotalEnvInteracts", "AverageEpRet", "AverageTestEpRet"),
    KnownLog("dqn_zoo", "frame", *_ZOO_RETURNS, marks=("eval_num_episodes",), adjust=_dqn_zoo),
    KnownLog(
        "dqn_zoo", "frame", *_ZOO_RETURNS, marks=("frame", "environment_name"), adjust=_dqn_zoo
    ),
    KnownLog(
        "bsuite",
        "steps",
        "episode_return",
        None,
        marks=("episode", "total_return", "episode_len"),
        means=False,
        sampled=True,
    ),
    KnownLog(
        "deep_rl_zoo",
        None,
        "performance(env_steps)/episode_return",
        None,
        means=False,
        logs_at_steps=True,
    ),
    KnownLog("Tianshou", "env_step", None, "rew", marks=("env_step", "rew_std")),
    KnownLog("Dreamer", "xs", "ys", None, marks=("xs",)),
)


@dataclass(frozen=True)
class Match:
    """A known log, with its names as the file spells them."""

    log: KnownLog
    steps: str | None
    returns: dict[Phase, str]


def _key(name: str) -> str:
    return "".join(columns.words(name)).removeprefix("raytune")


_NAMES = {
    _key(name) for log in KNOWN_LOGS for name in (log.steps, log.train, log.evaluation) if name
}


def is_known_name(name: str) -> bool:
    return _key(name) in _NAMES


def recognise(names: Iterable[str]) -> Match | None:
    """The first known log whose returns and marks are among `names`."""
    spelled = {_key(name): name for name in reversed(list(names)) if _key(name)}
    for log in KNOWN_LOGS:
        wanted: dict[Phase, str | None] = {"train": log.train, "eval": log.evaluation}
        returns = {
            phase: found
            for phase, name in wanted.items()
            if (found := spelled.get(_key(name or "")))
        }
        if returns and all(_key(mark) in spelled for mark in log.marks):
            return Match(log, spelled.get(_key(log.steps or "")), returns)
    return None

"""The agents that learn a neural network."""

from math import prod
from typing import Any

from foray.catalog.algorithms import deep_presets as presets
from foray.catalog.algorithms.deep_params import (
    BDQNParams,
    BootstrappedParams,
    DDQNParams,
    DeepParams,
    DropoutParams,
)
from foray.catalog.entries import AlgorithmEntry, EnvironmentEntry, Facts, Preset, log_range
from foray.records import Budget

Convolution = tuple[int, int, int]
"""Output channels, kernel size and stride."""

_NATURE_CNN = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_SMALL_GRID = ((16, 3, 1),)
_PROCESS_BYTES = 450 * 2**20
_COMPRESSED_SHARE = 0.15
FORWARD_CHUNK = 256
"""The observations that a rebuild of the posterior sends through a convolution at once."""


def convolutions(shape: tuple[int, ...]) -> tuple[Convolution, ...]:
    """The layers that observations of this shape pass before the dense ones."""
    if len(shape) == 1:
        return ()
    return _NATURE_CNN if min(shape[1:]) >= 36 else _SMALL_GRID


def layer_sizes(shape: tuple[int, ...]) -> list[int]:
    """The number of values in an observation, then in each convolution's output."""
    sizes, sides = [prod(shape)], shape[1:]
    for channels, kernel, stride in convolutions(shape):
        sides = tuple((side - kernel) // stride + 1 for side in sides)
        sizes.append(channels * prod(sides))
    return sizes


def _objection(params: DeepParams, facts: Facts, environment: EnvironmentEntry) -> str | None:
    shape = facts.observation_shape
    if len(shape) != 1 and (len(shape) != 3 or min(shape[1:]) < 3):
        return f"observations must be vectors, or images of at least 3×3, not of shape {shape}"
    # The frames that the steps behind one transition can write, if each starts an episode.
    least = params.emulators * (facts.frame_stack + 1) ** 2
    if params.replay_size < least:
        return f"replay_size must be at least {least}, to hold a step of every emulator"
    return None


def _memory(params: DeepParams, facts: Facts, budget: Budget) -> int:
    sizes, width = layer_sizes(facts.observation_shape), params.features
    frame = sizes[0] // facts.frame_stack * (1 if facts.observation_dtype == "uint8" else 4)
    if params.compress_replay:
        frame = int(frame * _COMPRESSED_SHARE) + 100

    frames = params.replay_size
    longest = facts.horizon or facts.max_episode_steps
    steps = budget.steps or (budget.episodes * longest if budget.episodes and longest else None)
    if steps:
        # Pages of the replay that are never written take no memory.
        frames = min(frames, steps + steps * facts.frame_stack // (facts.horizon or 10))
    replay = frames * (frame + 4 * facts.frame_stack + 32)

    # Online and target networks, gradient, the optimiser's state, and a checkpoint's copies.
    weights = 12 * 4 * width * (sizes[-1] + (params.hidden_layers - 1) * width)
    rows = max(3 * params.batch_size, FORWARD_CHUNK)
    activations = 3 * 4 * rows * (sum(sizes) + params.hidden_layers * width)
    head = 0
    if isinstance(params, BDQNParams):
        head = 5 * 8 * len(facts.action_names) * width**2
        if params.sweeps > 1:
            distinct = (facts.states or frames) ** 2 * len(facts.action_names) * (longest or 1)
            head += 3 * 8 * width * min(params.posterior_batch, frames, distinct)
    return _PROCESS_BYTES + replay + weights + activations + head


def _entry(
    name: str,
    title: str,
    description: str,
    factory: str,
    params: type[DeepParams],
    named: dict[str, Preset],
    exploration: dict[str, Any],
) -> AlgorithmEntry:
    return AlgorithmEntry(
        name=name,
        title=title,
        description=description,
        factory=f"foray_worker.agents.deep.{factory}",
        params=params,
        uses_gpu=True,
        presets=named,
        default_presets=presets.DEFAULTS,
        search={
            "learning_rate": log_range(1e-5, 1e-2),
            "target_period": log_range(4, 40_000),
            **exploration,
        },
        objection=_objection,
        memory=_memory,
    )


ENTRIES = [
    _entry(
        "bdqn",
        "Bayesian DQN",
        "Thompson sampling from a Bayesian linear regression on a network's features "
        "(Azizzadenesheli and Anandkumar, 2018).",
        "bdqn:BDQN",
        BDQNParams,
        presets.BDQN,
        {"prior_variance": log_range(1e-3, 100), "noise_variance": log_range(1e-3, 10)},
    ),
    _entry(
        "ddqn",
        "Double DQN",
        "Deep Q-learning with double targets, exploring ε-greedily or by a softmax "
        "(van Hasselt et al., 2016).",
        "ddqn:DDQN",
        DDQNParams,
        presets.DDQN,
        {"epsilon_end": log_range(1e-3, 0.3), "epsilon_steps": log_range(1_000, 1_000_000)},
    ),
    _entry(
        "dropout_ddqn",
        "Dropout DDQN",
        "Double DQN that explores by leaving dropout on when it acts (Gal and Ghahramani, 2016).",
        "dropout:DropoutDDQN",
        DropoutParams,
        presets.DROPOUT,
        {"dropout": log_range(0.01, 0.7)},
    ),
    _entry(
        "bootstrapped_dqn",
        "Bootstrapped DQN",
        "Several value heads, one followed for each episode, with optional random priors "
        "(Osband et al., 2016 and 2018).",
        "bootstrapped:BootstrappedDQN",
        BootstrappedParams,
        presets.BOOTSTRAPPED,
        {"prior_scale": {"low": 0, "high": 10}},
    ),
]

import numpy as np
import pytest
from ale_py import ALEInterface, LoggerMode, roms

from foray.catalog import registry
from foray.catalog.environments.atari import PROTOCOLS, ROMS
from foray.catalog.resolve import load_task, resolve_task
from foray.catalog.tasks import task_name
from foray_worker.envs import open_streams
from foray_worker.envs.atari import AtariStreams

TWO_PLAYERS_ONLY = {"combat", "joust", "maze_craze", "warlords"}


def opened(game, count=1, seed=0, **params):
    streams = open_streams(resolve_task(game, params), seed, count)
    streams.reset(np.random.SeedSequence(seed))
    return streams


def play(streams):
    """Yield random steps, up to the first that ends a game."""
    rng, finished = np.random.default_rng(0), []
    while not finished:
        streams.send(rng.integers(len(streams.task.facts.action_names), size=streams.count))
        transitions, finished = streams.receive()
        yield transitions, finished


def test_catalogue_holds_every_single_player_game():
    assert set(ROMS.values()) == set(roms.get_all_rom_ids()) - TWO_PLAYERS_ONLY


def test_action_names_are_the_emulators_minimal_sets():
    ALEInterface.setLoggerMode(LoggerMode.Error)
    emulator = ALEInterface()
    # Loading a game is slow, so one stands for all that share its actions.
    for name in {resolve_task(name).facts.action_names: name for name in ROMS}.values():
        emulator.loadROM(roms.get_rom_path(ROMS[name]))
        names = tuple(action.name for action in emulator.getMinimalActionSet())
        assert resolve_task(name).facts.action_names == names, name


def test_idle_pong_scores_its_floor():
    streams, finished = opened("Pong"), []
    while not finished:
        streams.send(np.zeros(1, np.int64))
        _, finished = streams.receive()
    assert finished[0].return_ == streams.task.facts.floor == -21


def test_haunted_house_charges_for_each_match_and_so_has_no_known_floor():
    streams = opened("HauntedHouse", max_episode_frames=2_000)
    *_, (_, (game,)) = play(streams)
    assert game.return_ < 0
    assert streams.task.facts.floor is None


@pytest.mark.parametrize(("protocol", "terminals"), [("default", 3), ("dopamine", 1)])
def test_return_is_the_raw_score_of_a_whole_game(protocol, terminals):
    steps = list(play(opened("SpaceInvaders", protocol=protocol)))
    rewards = [transitions.rewards[0] for transitions, _ in steps]
    (game,) = steps[-1][1]
    assert set(rewards) == {0, 1}
    assert game.return_ >= 5 * sum(rewards)
    assert game.length == len(steps)
    assert sum(transitions.terminated[0] for transitions, _ in steps) == terminals
    assert sum(transitions.ended[0] for transitions, _ in steps) == 1


def test_each_row_continues_its_own_stack_even_where_a_game_ends():
    streams = opened("Breakout", count=3)
    for transitions, _ in play(streams):
        before, after = transitions.observations, transitions.next_observations
        np.testing.assert_array_equal(before[:, 1:], after[:, :-1])
    assert before.shape[1:] == streams.task.facts.observation_shape
    assert transitions.ended.sum() == 1
    assert not streams.observations[transitions.ended, :3].any()
    going_on = ~transitions.ended
    np.testing.assert_array_equal(streams.observations[going_on], after[going_on])


@pytest.mark.parametrize(("protocol", "steps"), [("dopamine", 65), ("bdqn_released", 20)])
def test_frame_cap_cuts_a_game_off_without_making_it_terminal(protocol, steps):
    streams = opened("Pong", protocol=protocol, max_episode_frames=260)
    *_, (last, (game,)) = play(streams)
    assert game.length == streams.task.facts.max_episode_steps == steps
    assert not last.terminated[0]


@pytest.mark.parametrize(
    ("protocol", "frames", "steps"),
    [
        ("default", 108_000, 27_000),
        ("dopamine", 108_000, 27_000),
        ("bdqn_released", 400_000, 30_770),
    ],
)
def test_each_protocol_has_the_cap_of_the_code_that_it_follows(protocol, frames, steps):
    task = resolve_task("Atlantis", {"protocol": protocol})
    assert (task.params.max_episode_frames, task.facts.max_episode_steps) == (frames, steps)


def starts(task, count):
    """The frames that have passed when the agent first acts, in so many games."""
    streams = open_streams(task, 0)
    streams.reset(np.random.SeedSequence(0))
    return {streams._emulators.reset()[1]["episode_frame_number"].item() for _ in range(count)}


@pytest.mark.parametrize(
    ("params", "frames"),
    [
        ({}, range(1, 30)),
        ({"max_noops": 3, "fire_at_start": False}, [0, 1, 2]),
        ({"protocol": "dopamine"}, [0]),
        ({"protocol": "bdqn_released"}, [0]),
    ],
)
def test_a_start_takes_fewer_frames_than_max_noops_with_fire_among_them(params, frames):
    assert starts(resolve_task("Pong", params), 4 * len(frames)) == set(frames)


def serves_by_itself(task):
    """Breakout's ball waits for FIRE, so an idle player loses a life only if it was pressed."""
    streams = open_streams(task, 0)
    streams.reset(np.random.SeedSequence(0))
    for _ in range(200 // task.facts.frames_per_step):
        streams.send(np.zeros(1, np.int64))
        streams.receive()
    return streams._emulators.step(np.zeros(1, np.int64))[-1]["lives"].item() < 5


@pytest.mark.parametrize(
    ("protocol", "pressed"), [("default", True), ("dopamine", False), ("bdqn_released", False)]
)
def test_only_the_default_protocol_presses_fire_at_the_start(protocol, pressed):
    assert serves_by_itself(resolve_task("Breakout", {"protocol": protocol})) == pressed


def test_a_run_stored_before_fire_was_a_choice_keeps_its_rules():
    stored = {
        "protocol": "bdqn_released",
        "frames_per_step": 13,
        "sticky_actions": 0.0,
        "max_noops": 0,
        "life_ends_bootstrap": False,
        "max_episode_frames": 108_000,
    }
    task = load_task("Breakout", stored)
    assert task.params.model_dump() == {**stored, "fire_at_start": True}
    assert serves_by_itself(task)
    assert task_name("Breakout", stored) == task_name("Breakout", dict(task.params)) == "Breakout"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_run_stored_today_loads_as_it_was_launched(protocol):
    launched = resolve_task("Pong", {"protocol": protocol}).params
    assert load_task("Pong", launched.model_dump()).params == launched


def test_cap_can_be_lifted():
    streams = opened("Breakout", max_episode_frames=0)
    *_, (last, (game,)) = play(streams)
    assert last.terminated[0]
    assert game.length > 100
    assert streams.task.facts.max_episode_steps is None


def test_same_seed_gives_the_same_games_and_neighbours_share_none():
    def screens(seed):
        *_, (last, _) = play(opened("ALE/Pong-v5", 2, seed, max_episode_frames=400))
        return [row.tobytes() for row in last.next_observations]

    assert screens(0) == screens(0)
    assert len({*screens(0), *screens(1)}) == 4


@pytest.mark.parametrize("action", [-1, 6])
def test_unknown_action_is_refused_instead_of_hanging(action):
    with pytest.raises(ValueError, match="Pong has actions 0 to 5"):
        opened("Pong").send(np.array([action]))


def test_paper_set_has_fifteen_games():
    assert sum("paper" in entry.sets for entry in registry.environments().values()) == 15


def test_a_colour_twin_plays_the_same_game():
    grey = opened("ALE/Breakout-v5")
    twin = AtariStreams(grey.task, 1, grayscale=False, img_height=210, img_width=160, stack_num=1)
    twin.reset(np.random.SeedSequence(0))
    for (_, finished), (_, twin_finished) in zip(play(grey), play(twin), strict=True):
        assert finished == twin_finished
    assert twin.observations.shape == (1, 1, 210, 160, 3)

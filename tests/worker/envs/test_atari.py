import numpy as np
import pytest
from ale_py import ALEInterface, LoggerMode, roms

from foray.catalog import registry
from foray.catalog.environments.atari import ROMS
from foray.catalog.resolve import resolve_task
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

import json

import imageio_ffmpeg
import numpy as np
import pytest
import safetensors.numpy

from foray.catalog.resolve import resolve_run, resolve_task
from foray.errors import InvalidInput
from foray.inspection.schemas import PlayRequest
from foray.records import RunInfo
from foray.records.folder import FolderRecorder
from foray_worker.agents.base import Beliefs
from foray_worker.envs import open_streams
from foray_worker.playback import load_policy
from foray_worker.playback.filming import film
from foray_worker.playback.policy import preferences
from foray_worker.playback.screens import open_screen
from foray_worker.training.trainer import Trainer

SMALL = {"features": 16, "warmup_steps": 40, "replay_size": 200, "batch_size": 4}


def trained(folder, algorithm, environment):
    spec = resolve_run(algorithm, environment, params=SMALL, steps=60, seed=3)
    recorder = FolderRecorder(folder, RunInfo(label=algorithm, **spec.model_dump()))
    trainer = Trainer(spec, recorder, device="cpu")
    while not trainer.done:
        trainer.advance(1)
    trainer.finish()
    trainer.close()
    return spec, trainer.agent, folder / "artifacts" / "weights" / f"{trainer.step}.safetensors"


def test_caution_prefers_the_surer_of_two_similar_actions():
    beliefs = Beliefs(np.array([1.0, 0.9]), np.array([1.0, 0.1]), np.array([0.2, 0.7]))
    # The 0.1 quantile of a normal lies 1.28155 deviations below its mean.
    assert preferences(beliefs, "cautious", 0.1) == pytest.approx([-0.28155, 0.771845], abs=1e-5)
    assert preferences(beliefs, "mean", 0.1).tolist() == [1.0, 0.9]
    assert preferences(beliefs, "draw", 0.1).tolist() == [0.2, 0.7]
    with pytest.raises(InvalidInput, match="no posterior"):
        preferences(Beliefs(beliefs.mean), "draw", 0.1)


def test_a_loaded_policy_believes_what_the_trained_agent_did(tmp_path):
    _, agent, weights = trained(tmp_path, "bdqn", "CartPole-v1")
    policy = load_policy(weights, json.loads((tmp_path / "run.json").read_text()))
    seen = np.array([0.01, -0.2, 0.03, 0.4], np.float32)
    original, loaded = agent.beliefs(seen[None], np.random.default_rng(0)), policy.beliefs(seen)
    np.testing.assert_allclose(np.array(loaded), np.array(original)[:, 0])
    assert policy.act(seen) == original.mean.argmax()
    assert policy.beliefs(seen).draw.tolist() == loaded.draw.tolist()
    policy.seed = 1
    assert policy.beliefs(seen).draw.tolist() != loaded.draw.tolist()
    with pytest.raises(InvalidInput, match=r"expected shape \(4,\)"):
        policy.act([1, 2])
    with pytest.raises(InvalidInput, match=r"at most 0\.5"):
        policy.act(seen, "cautious", quantile=0.9)
    with pytest.raises(InvalidInput, match="read into a dict"):
        load_policy(weights, "run.json")


@pytest.mark.parametrize(
    ("algorithm", "environment", "mode"),
    [
        ("ddqn", "CartPole-v1", "mean"),
        ("bdqn", "RiverSwim", "cautious"),
        ("bootstrapped_dqn", "MinAtar/Breakout", "draw"),
    ],
)
def test_a_film_has_one_moving_frame_for_each_action(tmp_path, algorithm, environment, mode):
    spec, _, weights = trained(tmp_path, algorithm, environment)
    video = tmp_path / "video.webm"
    request = PlayRequest(mode=mode, max_steps=25)
    episode, values = film(spec, safetensors.numpy.load_file(weights), request, video)
    _, *frames = imageio_ffmpeg.read_frames(str(video))
    assert len(frames) == episode.length == len(values.action) == len(values.mean)
    assert frames[0] != frames[-1]
    assert values.action == np.argmax(values.preference, axis=1).tolist()
    assert (values.deviation is None) == (algorithm == "ddqn")


def test_the_colour_twin_shows_the_game_that_the_agent_plays():
    streams = open_streams(resolve_task("Pong", {"sticky_actions": 0.25}), 0)
    seed = np.random.SeedSequence(5)
    streams.reset(seed)
    screen, rows = open_screen(streams, seed), set()
    for action in np.random.default_rng(0).integers(6, size=(150, 1)):
        streams.send(action)
        screen.follow(action)
        streams.receive()
        # The column of the agent's paddle, which is green. The video is 5 times as high.
        grey, (red, green, _) = streams.observations[0, -1, :, 74], screen.picture()[:, 283].T
        if len(paddle := np.flatnonzero((green > 150) & (red < 100))) > 25:
            rows.add(row := int(np.median(paddle) / 5))
            assert grey[row] > 120
    assert len(rows) > 20
    assert screen.picture().shape == (420, 320, 3)
    screen.close()
    streams.close()

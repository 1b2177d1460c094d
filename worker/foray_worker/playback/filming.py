"""One episode as a video, with what the agent expected in each frame."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from foray.catalog.resolve import load_task
from foray.inspection.schemas import PlayRequest, PlayValues
from foray.records import Arrays, Floats, RunSpec
from foray_worker.envs import open_streams
from foray_worker.envs.streams import Finished
from foray_worker.playback.policy import Policy, preferences
from foray_worker.playback.screens import open_screen

# VP9 in WebM plays in every current browser. Frequent key frames keep seeking quick.
_ENCODING = "-deadline realtime -cpu-used 8 -crf 30 -b:v 800k -g 120 -threads 1"


def film(
    spec: RunSpec,
    weights: Arrays,
    request: PlayRequest,
    video: Path,
    progress: Callable[[int], None] = lambda steps: None,
) -> tuple[Finished, PlayValues]:
    """Frame i shows the state in which action i was chosen."""
    task = load_task(spec.environment, spec.environment_params)
    policy = Policy(spec, weights, request.seed)
    seed = np.random.SeedSequence(request.seed)
    with ExitStack() as stack:
        # The run's own seed, since DeepSea draws the meaning of its actions from it.
        streams = stack.enter_context(closing(open_streams(task, spec.seed)))
        streams.reset(seed)
        screen = stack.enter_context(closing(open_screen(streams, seed)))
        height, width, _ = screen.picture().shape
        encoder = imageio_ffmpeg.write_frames(
            str(video),
            (width, height),
            fps=(frames_per_second := round(screen.frames_per_second, 2)),
            codec="libvpx-vp9",
            quality=None,
            macro_block_size=2,
            ffmpeg_log_level="error",
            output_params=_ENCODING.split(),
        )
        stack.enter_context(closing(encoder)).send(None)
        values = PlayValues(
            frames_per_second=frames_per_second,
            action_names=list(task.facts.action_names),
            action=[],
            score=[],
            mean=[],
            deviation=[],
            preference=[],
        )
        finished: list[Finished] = []
        while not finished and len(values.action) < request.max_steps:
            encoder.send(np.ascontiguousarray(screen.picture()))
            beliefs = policy.beliefs(streams.observations[0])
            preference = preferences(beliefs, request.mode, request.quantile)
            actions = preference.argmax(axis=0, keepdims=True)
            values.action.append(int(actions[0]))
            values.score.append(streams.progress(0).return_)
            values.mean.append(_short(beliefs.mean))
            values.preference.append(_short(preference))
            if beliefs.deviation is None or values.deviation is None:
                values.deviation = None
            else:
                values.deviation.append(_short(beliefs.deviation))
            streams.send(actions)
            screen.follow(actions)
            _, finished = streams.receive()
            progress(len(values.action))
        return finished[0] if finished else streams.progress(0), values


def _short(values: Floats) -> list[float]:
    """The network computes in float32, so more digits would only make the file larger."""
    return [float(f"{value:.7g}") for value in values]

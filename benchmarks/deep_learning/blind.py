"""What an Atari game pays without a look at the screen: each action, held for whole games.

python -m benchmarks.deep_learning.blind Asterix
"""

import sys
from contextlib import closing

import numpy as np

from foray.catalog.resolve import resolve_task
from foray_worker.envs import open_streams

GAMES = 5

task = resolve_task(sys.argv[1], {})
with closing(open_streams(task, 0)) as streams:
    for action, name in enumerate(task.facts.action_names):
        streams.reset(np.random.SeedSequence(0))
        scores = []
        while len(scores) < GAMES:
            streams.send(np.array([action]))
            scores += [game.return_ for game in streams.receive()[1]]
        print(f"{name:10}{np.mean(scores):8,.0f}")

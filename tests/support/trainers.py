"""Training in the test's own process, into memory."""

import json
from dataclasses import replace

import numpy as np

from foray.catalog.resolve import resolve_run
from foray_worker.agents.base import Snapshot
from foray_worker.training.trainer import Trainer


class Memory:
    """A recorder. It drops clock readings, so that two runs can be compared."""

    def __init__(self):
        self.episodes, self.metrics, self.notes = [], [], []
        self.artifacts = []

    def episode(self, episode):
        self.episodes.append(replace(episode, elapsed=None))

    def metric(self, metric):
        self.metrics.append(metric)

    def arrays(self, name, step, arrays):
        self.artifacts.append((name, step, {key: array.copy() for key, array in arrays.items()}))

    def note(self, code, message):
        self.notes.append(code)

    def series(self, name):
        return np.array([metric.value for metric in self.metrics if metric.name == name])

    def phase(self, phase):
        return [episode for episode in self.episodes if episode.phase == phase]

    def maps(self):
        return {step: arrays for name, step, arrays in self.artifacts if name == "maps"}

    def everything(self):
        artifacts = [
            (name, step, {key: array.tobytes() for key, array in arrays.items()})
            for name, step, arrays in self.artifacts
        ]
        return self.episodes, list(map(repr, self.metrics)), artifacts


def start(algorithm, environment, **run):
    memory = Memory()
    return Trainer(resolve_run(algorithm, environment, **run), memory, device="cpu"), memory


def finish(trainer):
    trainer.advance(float("inf"))
    trainer.finish()
    trainer.close()


def train(algorithm, environment, **run):
    trainer, memory = start(algorithm, environment, **run)
    finish(trainer)
    return memory


def stored(snapshot):
    """The snapshot as it comes back from a checkpoint."""
    chunks = {name: load() for name, load in snapshot.chunks.items()}
    return Snapshot(
        json.loads(json.dumps(snapshot.state)),
        {key: array.copy() for key, array in snapshot.arrays.items()},
        {name: lambda chunk=chunk: chunk for name, chunk in chunks.items()},
    )


def train_with_restarts(algorithm, environment, *, every, **run):
    """Train one step a slice, and move to a new trainer after `every` slices."""
    trainer, memory = start(algorithm, environment, **run)
    while not trainer.done:
        for _ in range(every):
            trainer.advance(0)
        snapshot = stored(trainer.snapshot())
        trainer.close()
        trainer = Trainer(trainer.spec, memory, device="cpu")
        trainer.restore(snapshot)
    finish(trainer)
    return memory

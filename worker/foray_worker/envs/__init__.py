"""Environments, and the streams through which the training loop steps them."""

from pkgutil import resolve_name

from foray.catalog.resolve import ResolvedTask
from foray_worker.envs.streams import GymStreams, Streams

__all__ = ["Streams", "open_streams"]


def open_streams(task: ResolvedTask, seed: int, count: int = 1) -> Streams:
    """`count` copies of a task, as the run with this `seed` meets it. Reset them before use."""
    factory = resolve_name(task.entry.factory)
    if isinstance(factory, type) and issubclass(factory, Streams):
        return factory(task, count)
    return GymStreams(task, [factory(task, seed) for _ in range(count)])

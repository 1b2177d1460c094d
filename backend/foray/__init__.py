"""Foray: an experiment service for exploration research in reinforcement learning."""

from typing import TYPE_CHECKING

from foray.version import __version__

if TYPE_CHECKING:
    from foray.client import Client

__all__ = ["Client", "__version__"]


def __getattr__(name: str) -> "type[Client]":
    # Loaded on first use, so that training needs none of the client's dependencies.
    if name == "Client":
        from foray.client import Client

        return Client
    raise AttributeError(f"module 'foray' has no attribute {name!r}")

"""Foray: an experiment service for exploration research in reinforcement learning."""

from foray.version import __version__

__all__ = ["__version__"]

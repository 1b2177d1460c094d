"""The version of Foray."""

__version__ = "0.1.0"

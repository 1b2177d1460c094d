"""The version of Foray."""

__version__ = "0.2.0"

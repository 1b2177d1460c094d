"""The version of Foray."""

__version__ = "0.4.1"

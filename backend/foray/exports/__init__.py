"""Experiments as archives that another Foray imports whole."""

"""Experiments: a launch becomes runs."""

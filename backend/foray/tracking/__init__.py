"""Runs that a researcher's own script trains and logs."""

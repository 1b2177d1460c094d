"""Agents for finite-horizon linear MDPs, in NumPy alone."""

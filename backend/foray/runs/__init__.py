"""Runs: their records, search, state changes and leases."""

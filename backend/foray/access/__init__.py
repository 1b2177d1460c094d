"""Tokens and request guards."""

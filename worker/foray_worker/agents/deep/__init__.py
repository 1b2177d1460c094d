"""Agents that learn a neural network. Nothing else in Foray imports torch."""

"""Acting with a trained network, and filming it."""

from foray_worker.playback.policy import Policy, load_policy

__all__ = ["Policy", "load_policy"]

"""The end of a run whose returns have diverged."""

from foray.records import divergence
from foray.runs.tables import Run


def fail_if_diverged(run: Run) -> None:
    """Called as a logged run ends, whatever its script said of that."""
    for warning in run.warnings:
        if warning["code"] == divergence.DIVERGED:
            run.status, run.error = "failed", divergence.error_of(warning["message"], run.error)

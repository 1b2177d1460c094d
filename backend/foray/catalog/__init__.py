"""What can be run: parameter models, presets, environments' facts and reference scores."""

from foray.catalog.entries import (
    AgentParams,
    AlgorithmEntry,
    EnvironmentEntry,
    Facts,
    Params,
    Preset,
)

__all__ = ["AgentParams", "AlgorithmEntry", "EnvironmentEntry", "Facts", "Params", "Preset"]

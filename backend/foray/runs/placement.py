"""Which queue a run waits in."""

from foray.catalog import AlgorithmEntry


def default_queue(algorithm: AlgorithmEntry, device: str) -> str:
    if device == "cpu" or not algorithm.uses_gpu:
        return "cpu"
    return "gpu" if device == "cuda" else "default"

"""The share of a BDQN run's CPU time that goes to its statistics, calibration and maps."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time

from benchmarks.training.ours import Recorder
from foray.catalog.resolve import resolve_run
from foray.records import RunInfo, RunSpec
from foray_worker.training.trainer import Trainer

RUNS = {
    "CartPole-v1": {"steps": 20_000},
    "RiverSwim": {"episodes": 1_000},
    "DeepSea": {
        "episodes": 1_000,
        "preset": "deep_exploration",
        "environment_params": {"size": 20},
    },
}


def shares(spec: RunSpec) -> dict[str, float]:
    spent = Counter()

    def timed(method):
        def call(*args, **kwargs):
            start = thread_time()
            result = method(*args, **kwargs)
            spent[method.__name__.strip("_")] += thread_time() - start
            return result

        return call

    with TemporaryDirectory() as folder:
        recorder = Recorder(Path(folder), RunInfo(**dict(spec), label=spec.algorithm))
        with closing(Trainer(spec, recorder, device="cpu")) as trainer:
            for name in ("_summarise", "_calibrate", "_report"):
                setattr(trainer.agent, name, timed(getattr(trainer.agent, name)))
            if trainer._exact:
                trainer._exact._maps = timed(trainer._exact._maps)
            start = thread_time()
            trainer.advance(float("inf"))
            total = thread_time() - start
            return {part: seconds / total for part, seconds in spent.items()}


def main() -> None:
    for environment, run in RUNS.items():
        parts = shares(resolve_run("bdqn", environment, **run))
        each = ", ".join(f"{part} {share:.1%}" for part, share in parts.items())
        print(f"  {environment:12}{sum(parts.values()):6.1%}  {each}", flush=True)

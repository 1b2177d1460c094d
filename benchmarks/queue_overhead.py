"""What the queue adds to training: for one long run, and for a grid of short ones.

    OMP_NUM_THREADS=1 python -m benchmarks.queue_overhead run [--steps 100000] [--repeats 3]
    OMP_NUM_THREADS=1 python -m benchmarks.queue_overhead grid [--runs 500]

Both start a server with one worker, on SQLite unless FORAY_DATABASE_URL and FORAY_BROKER_URL name
an empty store. Wall time is the target. Processor time, which counts the server, the worker and
its child but no database server, is steadier on a machine that has other work.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from foray.catalog.resolve import resolve_run
from foray.settings import Settings
from foray_worker.training.trainer import Trainer
from tests.support.cluster import ENDED, Cluster
from tests.support.servers import wait_for

EPISODES = 1_000
BARE_SAMPLE = 20


class Discard:
    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments: None


def processor_seconds(root: psutil.Process) -> float:
    """Of a process and its descendants, living or ended."""
    return sum(sum(p.cpu_times()[:4]) for p in (root, *root.children(recursive=True)))


def through_queue(cluster: Cluster, *names: list[str], **launch: object) -> np.ndarray:
    """Wall and processor seconds from launch to last result, and the runs' own training time."""
    server = psutil.Process(cluster.server.pid)
    before, began = processor_seconds(server), time.time()
    run_ids = cluster.launch(*names, **launch)
    while (last := cluster.run(run_ids[-1]))["status"] not in ENDED:
        time.sleep(2)
    used = processor_seconds(server) - before
    runs = cluster.get("/runs", experiment=last["experiment_id"], limit=len(run_ids))["items"]
    assert {run["status"] for run in runs} == {"succeeded"}
    ended = datetime.fromisoformat(last["finished_at"]).timestamp()
    return np.array([ended - began, used, sum(run["elapsed"] for run in runs)])


def one_run(cluster: Cluster, steps: int, repeats: int) -> None:
    ratios = []
    for seed in range(repeats):
        before, began = sum(psutil.Process().cpu_times()[2:4]), time.time()
        out = cluster.settings.data_dir / f"direct-{seed}"
        options = "--steps", steps, "--seed", seed, "--device", "cpu", "--out", out
        command = cluster.start("train", "ddqn", "CartPole-v1", *options)
        assert command.wait() == 0
        direct = np.array([time.time() - began, sum(psutil.Process().cpu_times()[2:4]) - before])
        agent = {"algorithm": "ddqn", "device": "cpu"}
        queued = through_queue(cluster, [agent], ["CartPole-v1"], steps=steps, seeds=[seed])[:2]
        print(f"seed {seed}: foray train {direct.round(1)} s, queue {queued.round(1)} s")
        ratios.append(queued / direct)
    wall, processor = map(median, zip(*ratios, strict=True))
    print(f"Queue over foray train: wall {wall:.3f}, processor {processor:.3f}")


def bare(seed: int) -> np.ndarray:
    """Wall and processor seconds of one run in this process, with nothing recorded."""
    spec = resolve_run("rlspo", "RiverSwim", episodes=EPISODES, seed=seed)
    began = np.array([time.time(), time.process_time()])
    Trainer(spec, Discard()).advance(float("inf"))
    return np.array([time.time(), time.process_time()]) - began


def grid(cluster: Cluster, runs: int) -> None:
    bare(0)
    sample = [bare(seed) for seed in range(BARE_SAMPLE // 2)]
    wall, used, training = through_queue(
        cluster, ["rlspo"], ["RiverSwim"], episodes=EPISODES, seeds=list(range(runs))
    )
    sample += [bare(seed) for seed in range(BARE_SAMPLE // 2, BARE_SAMPLE)]
    bare_wall, bare_used = np.mean(sample, axis=0) * runs
    print(f"Bare, from {BARE_SAMPLE} runs: wall {bare_wall:.1f} s, processor {bare_used:.1f} s")
    print(f"Queue: wall {wall:.1f} s, of which {training:.1f} s training; processor {used:.1f} s")
    print(f"Queue over bare: wall {wall / bare_wall:.2f}, processor {used / bare_used:.2f}")
    print(f"Launch to last result over the runs' own training time: {wall / training:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["run", "grid"])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--runs", type=int, default=500)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Settings(data_dir=Path(folder))) as cluster,
    ):
        cluster.serve(workers=1)
        wait_for(lambda: cluster.get("/workers")["items"], what="the worker")
        if options.work == "run":
            one_run(cluster, options.steps, options.repeats)
        else:
            grid(cluster, options.runs)


if __name__ == "__main__":
    main()

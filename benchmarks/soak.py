"""Runs under seeded random faults, checked point for point against undisturbed ones.

    python -m benchmarks.soak [--faults 100] [--seed 0]

Starts its own Postgres, Redis, server and three workers. The seed fixes the order of the faults;
where each lands depends on timing.
"""

import argparse
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

import foray.server.tables  # noqa: F401
from foray.infra.broker import Broker
from foray.infra.resources import Resources
from foray.runs import lifecycle
from foray.runs.service import get_run
from foray.runs.tables import UNFINISHED, Attempt, Run, Worker
from foray.settings import Settings
from tests.support.cluster import Cluster, descendants, kill_tree
from tests.support.lab import is_gone, results, send
from tests.support.servers import Postgres, Redis, wait_for

WORKERS = 3
LEASE_SECONDS = 6
LAUNCHES = [
    (["rlspo"], ["RiverSwim"], {"episodes": 1_000, "seeds": list(range(25))}),
    (["random"], ["CartPole-v1"], {"steps": 40_000, "seeds": list(range(25))}),
]
FAULTS = {
    "kill_child": 5,
    "kill_worker": 2,
    "terminate_worker": 2,
    "pause_worker": 2,
    "cancel_and_resume": 4,
    "kill_server": 1,
    "crash_postgres": 1,
    "restart_redis": 1,
    "empty_broker": 2,
    "repeat_message": 2,
}


class Soak:
    """Each fault is a method, given a running run and its worker's process."""

    def __init__(self, cluster: Cluster, postgres: Postgres, redis: Redis) -> None:
        self.cluster, self.postgres, self.redis = cluster, postgres, redis
        self.resources = Resources(cluster.settings)
        self.workers = {worker.pid: worker for worker in (cluster.worker() for _ in range(WORKERS))}
        self.unavailable: set[int] = set()
        self.children: set[psutil.Process] = set()

    def kill_child(self, run, worker):
        send(descendants(worker), signal.SIGKILL)

    def kill_worker(self, run, worker):
        self._replace(worker, signal.SIGKILL)

    def terminate_worker(self, run, worker):
        self._replace(worker, signal.SIGTERM)

    def pause_worker(self, run, worker):
        def wake():
            send(sleepers, signal.SIGCONT)
            self.unavailable.remove(worker.pid)

        sleepers = [psutil.Process(worker.pid), *descendants(worker)]
        send(sleepers, signal.SIGSTOP)
        self.unavailable.add(worker.pid)
        threading.Timer(LEASE_SECONDS + 3, wake).start()

    def cancel_and_resume(self, run, worker):
        """`survey` resumes it."""
        with self.resources.db.write() as session:
            lifecycle.cancel(session, [get_run(session, run.id, lock=True)])

    def kill_server(self, run, worker):
        kill_tree(self.cluster.server)
        self.cluster.server = self.cluster.start(
            "serve", "--port", self.cluster.port, "--workers", 0
        )

    def crash_postgres(self, run, worker):
        self.postgres.stop("immediate")
        self.postgres.start()

    def restart_redis(self, run, worker):
        self.redis.stop()
        self.redis.start()

    def empty_broker(self, run, worker):
        self.redis.empty()

    def repeat_message(self, run, worker):
        with self.resources.db.read() as session:
            for worker_id in session.scalars(select(Worker.id).where(Worker.pid.in_(self.workers))):
                Broker(self.cluster.settings).offer(worker_id, run.id)

    def _replace(self, worker, number):
        self.children.update(descendants(worker))
        worker.send_signal(number)
        del self.workers[worker.pid]
        successor = self.cluster.worker()
        self.workers[successor.pid] = successor

    def survey(self):
        """Every run, and the pid of each worker. Cancelled runs are queued again."""
        while True:
            with suppress(DBAPIError), self.resources.db.write() as session:
                cancelled = select(Run).where(Run.status == "cancelled").with_for_update()
                lifecycle.resume(session, session.scalars(cancelled).all())
                pids = {worker.id: worker.pid for worker in session.scalars(select(Worker))}
                return session.scalars(select(Run)).all(), pids
            time.sleep(0.2)

    def disturb(self, faults, rng):
        """Spread the faults over the first 85% of the work. Returns those that were dealt."""
        dealt = []
        while True:
            runs, pids = self.survey()
            if not any(run.status in UNFINISHED for run in runs):
                return dealt
            progress = sum(run.progress for run in runs) / len(runs)
            targets = [
                (run, self.workers[pid])
                for run in runs
                if run.steps_per_second
                and (pid := pids.get(run.worker_id)) in self.workers.keys() - self.unavailable
            ]
            if targets and len(dealt) < len(faults) * min(progress / 0.85, 1):
                run, worker = rng.choice(targets)
                getattr(self, faults[len(dealt)])(run, worker)
                dealt.append(faults[len(dealt)])
                print(f"{progress:4.0%} fault {len(dealt)}: {dealt[-1]}, run {run.id}", flush=True)
            time.sleep(0.3)

    def launch(self):
        launches = (self.cluster.launch(*names, **rest) for *names, rest in LAUNCHES)
        return [run_id for run_ids in launches for run_id in run_ids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    faults = rng.choices(list(FAULTS), list(FAULTS.values()), k=options.faults)
    with ExitStack() as stack:
        postgres, redis = Postgres(), Redis()
        stack.callback(postgres.close)
        stack.callback(redis.stop)
        settings = Settings(
            data_dir=Path(stack.enter_context(tempfile.TemporaryDirectory())),
            database_url=postgres.create_database(),
            broker_url=redis.url,
            lease_seconds=LEASE_SECONDS,
            checkpoint_seconds=0.3,
        )
        cluster = stack.enter_context(Cluster(settings))
        soak = Soak(cluster.serve(workers=0), postgres, redis)
        disturbed = soak.launch()
        dealt = soak.disturb(faults, rng)
        runs, _ = soak.survey()
        with soak.resources.db.read() as session:
            outcomes = Counter(session.scalars(select(Attempt.outcome)))
            resumed = len(session.scalars(select(Attempt).where(Attempt.from_step > 0)).all())
        wait_for(cluster.answers, what="the server")
        calm = soak.launch()
        soak.disturb([], rng)
        same = sum(
            results(soak.resources, one) == results(soak.resources, other)
            for one, other in zip(disturbed, calm, strict=True)
        )
        orphans = sum(not is_gone(child) for child in soak.children)
        print(f"Faults: {len(dealt)}, {dict(Counter(dealt))}")
        print(f"Runs: {dict(Counter(run.status for run in runs))}")
        print(f"Attempts: {outcomes.total()}, {dict(outcomes)}; {resumed} from a checkpoint")
        print(f"Equal to their undisturbed twins: {same} of {len(disturbed)}")
        print(f"Orphan processes: {orphans}. Tracebacks logged: {cluster.log.count('Traceback')}")
        if same < len(disturbed) or orphans or "Traceback" in cluster.log:
            sys.exit(cluster.log)


if __name__ == "__main__":
    main()

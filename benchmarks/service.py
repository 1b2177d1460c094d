"""Foray's service against MLflow 3: ``python -m benchmarks.service [sqlite] [postgres]``.

Both are real servers on the same kind of database, and their requests take turns. A request is
timed from its first byte to the last byte of its answer. MLflow installs into its own environment.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import orjson

from benchmarks.serving import Server, Stopwatch, databases, foray, machine, serve

RUNS, POINTS, BATCH, ROUNDS = 5, 50_000, 1_000, 7
CHART_POINTS = 320
"""What MLflow's own pages ask for."""
JSON = {"Content-Type": "application/json"}
MLFLOW = "/api/2.0/mlflow"
MLFLOW_ENV = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}

Watches = dict[tuple[str, str], Stopwatch]
"""By work and contestant."""


def mlflow_command(environment: Path, database_url: str) -> list[str]:
    python = environment / "bin" / "python"
    if not (environment / "bin" / "mlflow").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        packages = ["mlflow>=3,<4", "psycopg2-binary"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    url = database_url.replace("postgresql:", "postgresql+psycopg2:")
    return [str(python), "-m", "mlflow", "server", "--workers", "1", "--backend-store-uri", url]


def log_run(ours: Server, theirs: Server, seed: int, watches: Watches) -> tuple[int, str]:
    opening = {"experiment": "bench", "algorithm": "ddqn", "environment": "Pong", "seed": seed}
    run = ours.call("POST", "/runs", json=opening).json()["id"]
    created = theirs.call("POST", f"{MLFLOW}/runs/create", json={"experiment_id": "0"})
    peer = created.json()["run"]["info"]["run_id"]
    values = np.random.default_rng(seed).normal(size=POINTS).cumsum().tolist()
    for start in range(0, POINTS, BATCH):
        batch = [(n, 200 * (n + 1), values[n]) for n in range(start, start + BATCH)]
        metrics = [{"name": "score", "step": step, "value": value} for _, step, value in batch]
        episodes = [{"index": n, "step": step, "return": value} for n, step, value in batch]
        rows = [{"key": "score", "step": s, "value": v, "timestamp": s} for _, s, v in batch]
        for name, server, path, body in (
            ("MLflow", theirs, f"{MLFLOW}/runs/log-batch", {"run_id": peer, "metrics": rows}),
            ("Foray, metrics", ours, f"/runs/{run}/log", {"metrics": metrics}),
            ("Foray, episodes", ours, f"/runs/{run}/log", {"episodes": episodes}),
        ):
            content = orjson.dumps(body)
            with watches[f"log {BATCH:,} points", name].lap(server):
                server.call("POST", path, content=content, headers=JSON)
    return run, peer


def read_back(ours: Server, theirs: Server, runs: dict[int, str], watches: Watches) -> None:
    chart, whole = f"chart of {RUNS} runs × {POINTS:,}", f"one run's {POINTS:,} points"
    bulk = "/ajax-api/2.0/mlflow/metrics/get-history-bulk-interval"
    for turn in range(ROUNDS):
        # A new size each turn, so that no cache answers.
        size = CHART_POINTS + turn
        asked = {"run_ids": [*runs.values()], "metric_key": "score", "max_results": size}
        with watches[chart, "MLflow"].lap(theirs):
            answer = theirs.call("GET", bulk, params=asked)
        assert len({point["run_id"] for point in answer.json()["metrics"]}) == RUNS
        asked = {"id": [*runs], "metric": "score", "runs": True, "points": size}
        with watches[chart, "Foray"].lap(ours):
            answer = ours.call("GET", "/curves", params=asked)
        assert len(answer.json()["items"][0]["runs"]) == RUNS

        run, peer = [*runs.items()][turn % RUNS]
        asked = {"run_id": peer, "metric_key": "score", "max_results": POINTS}
        with watches[whole, "MLflow"].lap(theirs):
            answer = theirs.call("GET", f"{MLFLOW}/metrics/get-history", params=asked)
        expected = [point["value"] for point in answer.json()["metrics"]]
        with watches[whole, "Foray"].lap(ours):
            answer = ours.call("GET", f"/runs/{run}/series", params={"metric": "score"})
        assert [point["value"] for point in answer.json()["items"]] == expected


def race(kind: str, environment: Path) -> None:
    watches: Watches = defaultdict(Stopwatch)
    with (
        databases(kind) as new_database,
        foray(new_database()) as ours,
        serve(mlflow_command(environment, url := new_database()), MLFLOW_ENV, url) as theirs,
    ):
        version = theirs.call("GET", "/version").text
        runs = dict(log_run(ours, theirs, seed, watches) for seed in range(RUNS))
        read_back(ours, theirs, runs, watches)
    print(f"\n{kind}, MLflow {version}, {machine()}")
    for (work, name), watch in watches.items():
        ratios = watches[work, "MLflow"].over(watch)
        print(f"  {work:27}{name:16}{watch} {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["sqlite", "postgres"])
    parser.add_argument("--peers", type=Path, default=Path(__file__).parents[1] / ".peers/mlflow")
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        if kind not in ("sqlite", "postgres"):
            parser.error(f"choose sqlite or postgres, not {kind}")
        race(kind, arguments.peers.absolute())


if __name__ == "__main__":
    main()

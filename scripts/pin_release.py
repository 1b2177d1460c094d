"""Record this version's public surface and small samples of its stored formats.

Run it once for each release, from the root: ``python -m scripts.pin_release``.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from foray import __version__
from foray.settings import Settings
from tests.released.surface import surface
from tests.support.cluster import Cluster
from tests.support.data import ROOT

SMALL = {"features": 4, "warmup_steps": 6, "replay_size": 64, "batch_size": 4, "log_period": 6}
AGENTS = [
    {"algorithm": "bdqn", "params": {**SMALL, "eval_period": 9, "eval_episodes": 1}},
    {"algorithm": "ddqn", "params": SMALL},
    "rlspo",
]
# The samples go into the repository, so they must not name the machine that made them.
ANONYMOUS = "import socket; socket.gethostname = lambda: 'worker'"


def fill(cluster):
    task = {"name": "DeepSea", "params": {"size": 3}}
    for run_id in cluster.launch(AGENTS, [task], episodes=8, name="pinned", tags=["ε"]):
        assert cluster.wait_ended(run_id)["status"] == "succeeded"
    logged = {"experiment": "pinned", "algorithm": "mine", "environment": "Pong", "seed": 1}
    path = f"/runs/{cluster.post('/runs', logged)['id']}"
    episodes = [{"index": n, "step": 900 * (n + 1), "return": n - 21} for n in range(3)]
    metrics = [{"name": "=loss", "step": n, "value": v} for n, v in enumerate([1, "NaN"])]
    cluster.post(f"{path}/log", {"episodes": episodes, "metrics": metrics})
    cluster.post(f"{path}/finish", {})


def shown(cluster):
    return [
        {
            "run": run,
            "csv": {
                name: cluster.api.get(f"/runs/{run['id']}/{name}?format=csv").text
                for name in ("episodes", "metrics")
            },
            "artifacts": cluster.get(f"/runs/{run['id']}/artifacts")["items"],
        }
        for run in cluster.get("/runs")["items"]
    ]


def pin(folder, scratch):
    data = scratch / "data"
    (scratch / "sitecustomize.py").write_text(ANONYMOUS)
    with Cluster(Settings(data_dir=data), {"PYTHONPATH": str(scratch)}) as cluster:
        fill(cluster.serve())
        lines = sorted(surface(cluster.get(f"{cluster.url}/openapi.json")))
        folder.mkdir()
        (folder / "surface.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        (folder / "expected.json").write_text(json.dumps(shown(cluster)) + "\n", encoding="utf-8")
        (folder / "export.zip").write_bytes(cluster.api.get("/experiments/1/export").content)
        cluster.server.terminate()
        cluster.server.wait()
    with closing(sqlite3.connect(data / "foray.db", isolation_level=None)) as connection:
        connection.executescript("DELETE FROM workers; VACUUM")
    for spare in [*data.glob("broker.db*"), data / "cluster.log"]:
        spare.unlink()
    shutil.make_archive(str(folder / "store"), "zip", data)


if __name__ == "__main__":
    target = ROOT / "tests" / "released" / __version__
    if target.exists():
        sys.exit(f"{__version__} is pinned already. Raise the version first.")
    with TemporaryDirectory() as name:
        pin(target, Path(name))

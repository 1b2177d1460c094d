"""What each release stored, from scripts/pin_release.py. Never edit those files."""

import json
import shutil
import subprocess
import zipfile

from tests.released.readings import (
    assert_agrees,
    each_release,
    pick,
    read_store,
    read_training,
)
from tests.support.servers import postgres_programs
from tests.support.stores import only_sqlite

KEPT_BY_AN_IMPORT = (
    *("algorithm", "label", "preset", "params", "environment", "environment_params", "task"),
    *("seed", "budget", "status", "error", "step", "episodes", "tags", "notes", "warnings"),
)


def read_pinned(store):
    return json.loads(zipfile.Path(store, "pinned.json").read_text(encoding="utf-8"))


@each_release
def test_its_store_opens_whole_and_its_checkpoints_train_on(release, backend, cluster):
    store, settings = release / f"{backend}.zip", cluster.settings
    pinned = read_pinned(store)
    shutil.unpack_archive(store, settings.data_dir)
    if backend == "postgres":
        psql = postgres_programs() / "psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1"
        dump = settings.data_dir / "dump.sql"
        subprocess.run([*psql, "--quiet", "--file", dump, settings.database_url], check=True)

    cluster.serve(workers=0)
    assert cluster.api.get("/runs", headers={"Authorization": "Bearer other"}).status_code == 401
    cluster.api.headers["Authorization"] = f"Bearer {pinned['token']}"
    experiments = read_store(cluster.api)
    assert experiments.keys() == pinned["experiments"].keys()
    assert_agrees(experiments, pinned["experiments"])

    new = cluster.post("/runs", {"experiment": "new", "algorithm": "a", "environment": "Pong"})
    assert new["id"] > pinned["deleted_run"]

    cluster.worker()
    for run_id, budget in pinned["larger_budgets"].items():
        cluster.post(f"/runs/{run_id}/resume", budget)
    for run_id, expected in pinned["trained_on"].items():
        cluster.wait_ended(run_id)
        assert expected["from_step"] > 0
        assert_agrees(read_training(cluster.api, run_id), expected, f"run {run_id}")


@only_sqlite
@each_release
def test_its_exports_and_run_folders_import_whole(release, api):
    files = {file.stem: file for file in release.glob("imports/*.zip")}
    for name, file in files.items():
        upload = {"files": (file.name, file.read_bytes())}
        assert api.post("/imports", files=upload, data={"experiment": name}).status_code == 201

    pinned, experiments = read_pinned(release / "sqlite.zip")["experiments"], read_store(api)
    assert experiments.keys() == files.keys() >= {"deep", "folders"}
    for name, now in experiments.items():
        runs = [
            pick(run, "rows", "curves", "artifacts", "q_values")
            | {"run": pick(run["run"], *KEPT_BY_AN_IMPORT)}
            for run in pinned[name]["runs"]
        ]
        assert_agrees(now, {"runs": runs, "comparisons": pinned[name]["comparisons"]}, name)

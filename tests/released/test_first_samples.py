"""The small samples in 0.1.0/, whose layout is older than the others'. Never edit those files."""

import json
import shutil
from pathlib import Path

from foray.settings import Settings
from tests.support.cluster import Cluster

RELEASE = Path(__file__).parent / "0.1.0"


def assert_whole(api, fields=None):
    """Every run has the values and points that the release showed."""
    expected = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))
    runs = api.get("/runs").json()["items"]
    assert len(runs) == len(expected) > 0
    for run, old in zip(runs, expected, strict=True):
        for field in fields or old["run"]:
            assert run[field] == old["run"][field], field
        for name, text in old["csv"].items():
            assert api.get(f"/runs/{run['id']}/{name}", params={"format": "csv"}).text == text
        assert api.get(f"/runs/{run['id']}/artifacts").json()["items"] == old["artifacts"]
    return runs


def test_its_database_opens_whole_and_its_checkpoints_train_on(tmp_path):
    shutil.unpack_archive(RELEASE / "store.zip", tmp_path / "data")
    with Cluster(Settings(data_dir=tmp_path / "data")) as cluster:
        runs = assert_whole(cluster.serve().api)
        for run_id in cluster.post("/experiments/1/resume", {"episodes": 20})["run_ids"]:
            run = cluster.wait_ended(run_id)
            assert (run["status"], run["episodes"], run["warnings"]) == ("succeeded", 20, [])
            last = cluster.get(f"/runs/{run_id}/attempts")["items"][-1]
            assert last["from_step"] == runs[run_id - 1]["step"] > 0


def test_its_export_imports_whole(api):
    files = {"files": ("export.zip", (RELEASE / "export.zip").read_bytes())}
    assert api.post("/imports", files=files).status_code == 201
    assert_whole(api, ["label", "task", "seed", "params", "score", "step", "tags"])

"""What each release offered and stored, from scripts/pin_release.py. Never edit those files."""

import json
import shutil
from pathlib import Path

import pytest

from foray.settings import Settings
from foray_worker.playback import load_policy
from tests.released.surface import surface
from tests.support.cluster import Cluster
from tests.support.stores import only_sqlite

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def assert_whole(api, release, fields=None):
    """Every run has the values and points that the release showed."""
    expected = json.loads((release / "expected.json").read_text(encoding="utf-8"))
    runs = api.get("/runs").json()["items"]
    assert len(runs) == len(expected) > 0
    for run, old in zip(runs, expected, strict=True):
        for field in fields or old["run"]:
            assert run[field] == old["run"][field], field
        for name, text in old["csv"].items():
            assert api.get(f"/runs/{run['id']}/{name}", params={"format": "csv"}).text == text
        assert api.get(f"/runs/{run['id']}/artifacts").json()["items"] == old["artifacts"]
    return runs


@only_sqlite
@each_release
def test_no_route_field_flag_or_argument_is_lost(api, release):
    promised = set((release / "surface.txt").read_text(encoding="utf-8").splitlines())
    assert "GET /api/v1/runs 200 .items.score" in promised
    assert promised - surface(api.app.openapi()) == set()


@each_release
def test_its_database_opens_whole_and_its_checkpoints_train_on(release, tmp_path):
    shutil.unpack_archive(release / "store.zip", tmp_path / "data")
    with Cluster(Settings(data_dir=tmp_path / "data")) as cluster:
        runs = assert_whole(cluster.serve().api, release)
        weights = tmp_path / "weights.safetensors"
        weights.write_bytes(cluster.api.get("/runs/1/artifacts/weights").content)
        assert load_policy(weights, runs[0]).act([1] + [0] * 8) in (0, 1)

        for run_id in cluster.post("/experiments/1/resume", {"episodes": 20})["run_ids"]:
            run = cluster.wait_ended(run_id)
            assert (run["status"], run["episodes"], run["warnings"]) == ("succeeded", 20, [])
            last = cluster.get(f"/runs/{run_id}/attempts")["items"][-1]
            assert last["from_step"] == runs[run_id - 1]["step"] > 0


@each_release
def test_its_export_imports_whole(api, release):
    files = {"files": ("export.zip", (release / "export.zip").read_bytes())}
    assert api.post("/imports", files=files).status_code == 201
    assert_whole(api, release, ["label", "task", "seed", "params", "score", "step", "tags"])

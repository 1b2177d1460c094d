"""The manual's examples, and the backups that it describes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from foray.settings import Settings
from scripts.write_parameters_page import PAGE, page
from tests.support.cluster import Cluster
from tests.support.manual import blocks
from tests.support.servers import postgres_programs
from tests.support.stores import only_sqlite


def shell(script, folder, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path} | variables
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_parameters_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run scripts/write_parameters_page.py"


@only_sqlite
def test_the_launching_pages_examples_launch(api):
    launches = [yaml.safe_load(block) for block in blocks("launching.md", "yaml")]
    counts = [api.post("/experiments", json=launch).json()["run_count"] for launch in launches]
    assert counts == [18, 14]

    additions = [{"seeds": [3, 4]}, {"agents": ["random"]}, {"environments": ["Breakout"]}]
    answers = [api.post("/experiments/1/runs?dry_run=true", json=one).json() for one in additions]
    assert [answer["run_count"] for answer in answers] == [12, 6, 9]


@only_sqlite
def test_the_rest_and_getting_started_examples_run(cluster, tmp_path):
    cluster.serve()
    assert '"run_ids":[1,2,3,4]' in shell(
        *blocks("rest.md", "bash"), tmp_path, FORAY_URL=cluster.url
    )
    (tmp_path / "noise.yaml").write_text(*blocks("getting-started.md", "yaml"))
    script = "".join(blocks("getting-started.md", "bash"))
    assert "AuPPr" in shell(script, tmp_path, FORAY_URL=cluster.url, COLUMNS="200")
    assert [run["source"] for run in cluster.get("/runs", q="noise")["items"]][-1] == "imported"


def test_the_token_commands_run(tmp_path):
    printed = shell(blocks("deploying.md", "bash")[0], tmp_path, FORAY_DATA_DIR=str(tmp_path))
    assert len(re.findall(r"^foray_[\w-]{43}$", printed, re.MULTILINE)) == 2
    assert re.search(r"wall-screen +read-only", printed)
    assert printed.endswith("Revoked the token of wall-screen.\n")


def test_a_run_goes_on_from_a_restored_backup(backend, cluster, request, tmp_path):
    _, copy_folder, dump, restore = blocks("deploying.md", "bash")
    [run_id] = cluster.serve().launch(["random"], ["RiverSwim"], episodes=10**8)
    cluster.wait_until(run_id, lambda run: run["episodes"] > 0)
    first = cluster.get(f"/runs/{run_id}/episodes", limit=50)["items"]
    cluster.server.terminate()
    cluster.server.wait(60)

    if backend == "sqlite":
        shell(copy_folder, tmp_path, **cluster.settings.environment())
        restored = Settings(data_dir=tmp_path / "backup")
    else:
        restored = Settings(
            data_dir=tmp_path / "restored",
            database_url=request.getfixturevalue("postgres").create_database(),
            broker_url=cluster.settings.broker_url,
        )
        restored.data_dir.mkdir()
        for script, settings in ((dump, cluster.settings), (restore, restored)):
            shell(f"PATH={postgres_programs()}:$PATH\n{script}", tmp_path, **settings.environment())
    (cluster.settings.data_dir / "artifacts").rename(tmp_path / "lost")

    with Cluster(restored) as second:
        stopped_at = second.serve(workers=0).run(run_id)["step"]
        second.worker()
        run = second.wait_until(run_id, lambda run: run["step"] > stopped_at)
        assert run["warnings"] == []
        assert second.get(f"/runs/{run_id}/episodes", limit=len(first))["items"] == first

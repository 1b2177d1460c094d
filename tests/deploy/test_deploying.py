"""The commands in docs/deploying.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

from foray.settings import Settings
from tests.support.cluster import Cluster
from tests.support.manual import blocks
from tests.support.stores import only_sqlite


@only_sqlite
def test_the_token_and_backup_commands_run_beside_a_server_that_trains(cluster, tmp_path):
    [run_id] = cluster.serve(checkpoint_seconds=0.5).launch(["random"], ["RiverSwim"], steps=10**9)
    saved = cluster.wait_until(run_id, lambda run: run["checkpoint_step"])["checkpoint_step"]
    env = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "FORAY_URL": cluster.url,
        "FORAY_DATA_DIR": str(cluster.settings.data_dir),
    }
    script = "".join(blocks("deploying.md", "bash"))
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert '"algorithm":"random"' in done.stdout
    assert len(re.findall(r"foray_[\w-]{43}$", done.stdout, re.MULTILINE)) == 2
    assert re.search(r"wall-screen +read-only", done.stdout)
    assert re.search(r"Restored the backup of .* UTC: 1 run, \d+ files", done.stdout)

    cluster.post(f"/runs/{run_id}/cancel")
    cluster.wait_ended(run_id)
    assert cluster.start("backup", tmp_path / "backup", artifact_url=f"{tmp_path}/no").wait() == 1
    assert re.search(r"still holds the backup of .*\nerror: missing or damaged", cluster.log)

    with Cluster(Settings(data_dir=tmp_path / "restored")) as restored:
        run = restored.serve(workers=0).run(run_id)
        assert (run["status"], run["checkpoint_step"] >= saved) == ("queued", True)

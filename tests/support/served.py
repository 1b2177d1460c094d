"""A real server for the client and the commands, shared by a module's tests."""

import os
import subprocess
import sys
from contextlib import contextmanager

from foray.settings import Settings
from tests.support.cluster import Cluster

TINY = {"agents": ["random"], "environments": ["RiverSwim"], "episodes": 20}


@contextmanager
def serving(folder, workers=0, **settings):
    settings = {"require_tokens": True, **settings}
    with Cluster(Settings(data_dir=folder / "data", **settings)) as cluster:
        yield cluster.serve(workers=workers)


def start_script(text, url, folder, **options):
    """Run Python source as a user's script, in `folder`, against the server at `url`."""
    return subprocess.Popen(
        [sys.executable, "-c", text],
        cwd=folder,
        env={**os.environ, "FORAY_URL": url},
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )

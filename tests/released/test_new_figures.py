"""Runs that 0.1.0 stored get the figures that it should have given."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

from foray.cli.application import create_app
from foray.infra.migrate import migrate
from foray.infra.resources import Resources
from foray.settings import Settings
from tests.support.reports import report, rows


def test_an_upgrade_mends_shared_steps_and_finds_grids_and_lambdas(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "0.1.0-full" / "sqlite.zip", tmp_path)
    resources = Resources(Settings(data_dir=tmp_path, require_tokens=False))
    migrate(resources.db)
    with TestClient(create_app(resources), base_url="http://127.0.0.1/api/v1") as api:
        ids = {it["name"]: it["id"] for it in report(api, "/experiments")["items"]}
        (run,) = report(api, "/runs", experiment=ids["vector"])["items"]
        episodes = report(api, f"/runs/{run['id']}/episodes", limit=10_000)["items"]
        steps, which = np.unique([it["step"] for it in episodes], return_inverse=True)
        means = np.bincount(which, [it["return"] for it in episodes]) / np.bincount(which)
        row = rows(api, experiment=ids["vector"], failed="last")["ppo"]
        area = np.trapezoid([means[0], *means], [0, *steps])
        assert row["mean_return"]["value"] == pytest.approx(area / steps[-1])
        for score in (row["score"]["value"], run["score"]):
            assert score == pytest.approx(means[which][-100:].mean())

        assert "rlspo(samples=5)" in rows(api, experiment=ids["grid"])
        assert "rlspo(samples=5)" not in rows(api, experiment=ids["grid"], reduce="best")
        assert rows(api, experiment=ids["lambda"])["ppo"]["seeds"] == 2
    resources.db.close()

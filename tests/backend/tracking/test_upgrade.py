"""What the migrations make of logged runs that an earlier schema holds."""

import math

import pytest
from alembic import command
from fastapi.testclient import TestClient
from sqlalchemy import MetaData, text

from foray.cli.application import create_app
from foray.infra.migrate import alembic_config, migrate
from foray.infra.resources import Resources
from foray.runs.tables import Run
from foray.server.tables import metadata
from foray.settings import Settings
from tests.support.data import store_run

HIDDEN_METRIC = {"code": "metric_named_return", "message": "A metric is named 'return'."}


@pytest.fixture
def upgraded(db, backend, postgres, tmp_path):
    """Copies the store's rows into the schema before `writers`, upgrades that, and serves it."""
    url = postgres.create_database() if backend == "postgres" else ""
    resources = Resources(Settings(data_dir=tmp_path / "old", database_url=url))

    def upgrade():
        with db.read() as source, resources.db.write() as target:
            command.upgrade(alembic_config(target.connection()), "0003")
            old = MetaData()
            old.reflect(target.connection())
            for table in (table for table in metadata.sorted_tables if table.name in old.tables):
                columns = [table.c[column.name] for column in old.tables[table.name].c]
                for row in source.execute(table.select().with_only_columns(*columns)).mappings():
                    target.execute(old.tables[table.name].insert().values(dict(row)))
            if backend == "postgres":
                target.execute(text("SELECT setval('series_id_seq', 100)"))
        migrate(resources.db)
        return TestClient(create_app(resources), base_url="http://127.0.0.1/api/v1")

    yield upgrade
    resources.db.close()


def test_stored_metrics_named_return_become_the_returns(db, upgraded):
    logged = {"source": "logged", "warnings": [HIDDEN_METRIC]}
    store_run(db, label="a", metrics={"return": {10: 1, 20: math.nan, 30: 3}}, **logged)
    store_run(db, label="b", metrics={"return": {10: 1, 2_000: math.nan}}, **logged)
    store_run(db, [30], [7], label="c", metrics={"return": {10: 1}}, **logged)
    api = upgraded()
    runs = api.get("/runs").json()["items"]
    assert [(run["status"], run["score"], len(run["warnings"])) for run in runs] == [
        ("succeeded", 2, 0),
        ("failed", 1, 1),
        ("succeeded", 7, 0),
    ]
    assert runs[1]["error"].startswith("Training diverged at step 2,000")
    assert api.get("/comparison", params={"label": "a"}).json()["rows"][0]["score"]["value"] == 2
    later = {"metrics": [{"name": "return", "step": 40, "value": 8}]}
    assert api.post("/runs/1/log", json=later).json()["episodes"] == 3


def test_stored_secrets_reach_no_page_table_or_export(db, upgraded):
    params = {"wandb_api_key": "hunter2", "url": "redis://:hunter2@host", "key_dim": 8}
    store_run(db, [10], [1], source="logged", params=params, environment_params=params)
    with db.write() as session:
        session.get(Run, 1).error = "cannot reach redis://:hunter2@host"
    api = upgraded()
    assert api.get("/runs/1").json()["params"]["key_dim"] == 8
    paths = ["/runs", "/comparison", "/comparison?format=latex", "http://127.0.0.1/runs/1"]
    shown = [api.get(path).raise_for_status().text for path in paths]
    assert all("hidden" in page and "hunter2" not in page for page in shown)


def test_labels_that_differ_only_in_a_secret_stay_apart(db, upgraded):
    for seed, password in enumerate(("hunter2", "hunter3", "hunter2")):
        store_run(db, [10], [1], source="logged", seed=seed, label=f"a(db_password={password})")
    labels = [run["label"] for run in upgraded().get("/runs").json()["items"]]
    assert labels == [f"a(db_password=[hidden{mark}])" for mark in ("", "-2", "")]

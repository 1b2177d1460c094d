from tests.support.stores import only_sqlite

pytestmark = only_sqlite

LAUNCH = {"agents": ["random"], "environments": ["RiverSwim"]}


def test_a_misspelt_option_changes_nothing(api):
    refused = api.post("/experiments?dry-run=true", json=LAUNCH)
    assert refused.json()["detail"] == "unknown query parameter 'dry-run'. Did you mean 'dry_run'?"
    assert api.post("/experiments", json=LAUNCH).json()["id"] == 1
    assert api.delete("/experiments/1?dry_run=true").status_code == 422
    assert api.post("/experiments/1/cancel?status=running").status_code == 422
    assert api.get("/experiments/1").json()["status"] == "queued"


def test_a_misspelt_filter_does_not_select_every_run(api):
    for path in ("/runs", "/curves", "/comparison"):
        assert "Did you mean 'experiment'?" in api.get(f"{path}?experiment_id=1").json()["detail"]
        assert api.get(f"{path}?experiment=1&from=0&baseline=ddqn&limit=5").status_code == 200

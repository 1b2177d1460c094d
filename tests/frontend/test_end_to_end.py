"""From the form, through the queue and real workers, to the plots."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import follow
from tests.support.cluster import Cluster
from tests.support.dashboard import drawn, lines
from tests.support.servers import wait_for
from tests.support.stores import only_postgres, only_sqlite

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def cluster(settings):
    with Cluster(settings) as cluster:
        yield cluster.serve(workers=1)
        print(cluster.log)


@pytest.fixture
def site(cluster):
    return cluster.url


@only_sqlite
def test_the_form_launches_three_algorithms_and_the_page_compares_them(page, cluster):
    page.goto("/")
    follow(page, "Launch an experiment")
    page.get_by_role("button", name="CartPole-v1").click()
    page.get_by_role("button", name="RiverSwim").click()
    page.get_by_role("button", name="Add an agent").click()
    page.get_by_role("group", name="Agent 3").get_by_label("Algorithm").select_option("rlspo")
    page.get_by_role("button", name="Run it only on RiverSwim").click()
    page.get_by_role("button", name="Remove CartPole-v1").click()
    page.get_by_label("Seeds").fill("0-1")
    page.get_by_label("Budget on RiverSwim").fill("60")
    page.locator("#environments").get_by_text("Parameters").click()
    page.get_by_label("states", exact=True).fill("2")
    page.get_by_label("horizon", exact=True).fill("10")
    expect(page.locator("#run-count")).to_have_text("6 runs")
    page.get_by_role("button", name="Launch", exact=True).click()

    expect(page.locator("#progress")).to_contain_text("6 succeeded", timeout=400_000)

    page.get_by_label("Baseline").select_option("rlspo")
    rows = cluster.get("/comparison", experiment=1, baseline="rlspo")["rows"]
    auppr = next(row["auppr"]["value"] for row in rows if row["label"] == "bdqn")
    expect(page.locator("table#auppr tr", has_text="bdqn")).to_contain_text(f"{auppr:,.0%}")
    plot = drawn(page, "#curves")
    ends = {c["label"]: c["mean"][-1] for c in cluster.get("/curves", experiment=1)["items"]}
    assert ends.keys() == {"bdqn", "ddqn", "rlspo"}

    def shown():
        return {label: y[-1] for label, (_, y) in lines(plot).items() if y}

    wait_for(lambda: shown() == pytest.approx(ends, rel=1e-3), what="the last update of the curves")
    assert plot.evaluate("plot => plot.data.filter(trace => trace.fill).length") == 3, "bands"

    page.get_by_role("link", name="Run 3").click()
    page.get_by_role("link", name="Attempts and log").click()
    expect(page.locator("#attempts")).to_contain_text("succeeded")
    page.get_by_role("link", name="Files").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="weights").click()
    assert download.value.suggested_filename == "run-3-weights-600.safetensors"
    page.get_by_role("link", name="Workers", exact=True).click()
    expect(page.locator("#worker-table")).to_contain_text("idle")


@only_postgres
def test_pong_trains_through_the_queue_and_shows_scores_and_a_posterior(page, cluster):
    brief = {"warmup_steps": 600, "train_period": 32, "batch_size": 8, "features": 32}
    brief |= {"replay_size": 2_000, "log_period": 100}
    posterior = {"posterior_period": 100, "posterior_batch": 64}
    agents = [
        {"algorithm": "bdqn", "params": brief | posterior},
        {"algorithm": "ddqn", "params": brief},
    ]
    run_ids = cluster.launch(agents, ["Pong"], episodes=1)

    assert [cluster.wait_ended(run_id, 300)["status"] for run_id in run_ids] == ["succeeded"] * 2

    for run_id in reversed(run_ids):
        (game,) = cluster.get(f"/runs/{run_id}/episodes")["items"]
        assert -21 <= game["return"] <= -15, "a whole game, lost"
        assert cluster.get(f"/runs/{run_id}/series", metric="loss")["items"]
        page.goto(f"/runs/{run_id}")
        expect(page.locator("#score")).to_have_text(f"−{-game['return']:.0f}")
        assert [game["return"]] in [y for _, y in lines(drawn(page, "#returns")).values()]

    page.get_by_role("link", name="Posterior").click()
    traces = lines(drawn(page, "[data-title^='Trace of the covariance']"))
    assert list(traces) == ["NOOP", "FIRE", "RIGHT", "LEFT", "RIGHTFIRE", "LEFTFIRE"]
    assert all(y and min(y) > 0 for _, y in traces.values())

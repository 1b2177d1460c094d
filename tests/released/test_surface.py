"""A program that follows a release's manual keeps working, or the changelog says what to change."""

from pathlib import Path

import pytest

from tests.released import python_names
from tests.released.readings import each_release
from tests.released.surface import lost, promised, unannounced
from tests.support.data import ROOT
from tests.support.stores import only_sqlite

TIMEOUT = "foray:Client.wait(timeout)"
SCORE = "GET /api/v1/runs/{run_id} 200 .score"
CANCEL = "POST /api/v1/runs/{run_id}/cancel"


@only_sqlite
@each_release
def test_nothing_promised_is_lost_unless_the_changelog_names_it(api, release):
    lines = (release / "surface.txt").read_text(encoding="utf-8").splitlines()
    assert {SCORE, CANCEL, "FORAY_TOKEN"} <= set(lines)
    assert any(line.endswith(":Client.wait(timeout)") for line in lines)
    version = release.name.partition("-")[0]
    assert unannounced(lost(lines, api), ROOT / "CHANGELOG.md", version) == set()


@only_sqlite
def test_all_that_the_manual_shows_exists_and_nothing_internal_is_promised(api):
    lines = promised(api)
    assert lost(lines, api) == set()
    assert "foray.catalog.environments.finite:FiniteParams.model" in lines
    assert not [line for line in lines if "RunInfo" in line]


@only_sqlite
def test_each_kind_of_loss_is_found(api):
    gone = {
        *("foray:Client.gone", "foray:Client.wait(gone)", "foray:Gone", "foray.gone:Client"),
        *("FORAY_GONE", "entry point foray.gone", "foray launch --gone", "algorithm bdqn gone"),
        "GET /api/v1/runs 200 .gone",
    }
    assert lost({*gone, "foray:Client", TIMEOUT, SCORE}, api) == gone


def test_a_page_promises_only_the_names_that_it_shows_as_code():
    page = "`foray.errors.NotFound` and `Conflict` have `problems`. TooLarge is in prose."
    page += "\n```python\nfrom foray import Client\nClient().start_run(seed=0).finish()\n```"
    assert python_names.shown({Path("page.md"): page}) == {
        *("foray.errors:NotFound", "foray.errors:NotFound.problems"),
        *("foray.errors:Conflict", "foray.errors:Conflict.problems"),
        *("foray:Client", "foray:Client.start_run", "foray:Client.start_run(seed)"),
        "foray:Client.start_run().finish",
    }


def test_the_reference_promises_the_members_that_it_lists():
    page = (
        ".. currentmodule:: foray.records\n\n"
        ".. autoclass:: Metric\n   :members:\n   :exclude-members: value\n\n"
        ".. autoclass:: Budget\n   :members: steps\n"
    )
    names = "Metric", "Metric.name", "Metric.step", "Budget", "Budget.steps"
    assert python_names.shown({Path("api.md"): page}) == {f"foray.records:{n}" for n in names}


@pytest.mark.parametrize(
    ("line", "naming", "not_naming"),
    [
        (TIMEOUT, "`Client.wait` has no `timeout`.", "`Client` has no `timeout`."),
        (TIMEOUT, "- `wait` has\n  no `timeout`.", "- `wait` is faster.\n- `timeout` is gone."),
        ("foray.records:Budget", "`foray.records.Budget` is gone.", "Budget is gone."),
        ("FORAY_TOKEN", "Rename `FORAY_TOKEN`.", "Rename `FORAY_TOKENS`."),
        ("foray launch --size", "`foray launch --size` is gone.", "`foray launch --size-of`"),
        ("algorithm bdqn preset paper", "`bdqn` has no `paper`.", "`ddqn` has no `paper`."),
        (SCORE, "`GET /runs` has no `score`.", "`GET /comparison` has no `score`."),
        (CANCEL, "`POST /runs/{id}/cancel` is gone.", "`POST /runs` is gone."),
    ],
)
def test_a_removal_passes_only_when_a_later_entry_names_it(line, naming, not_naming, tmp_path):
    changelog = tmp_path / "CHANGELOG.md"
    assert unannounced({line}, changelog, "0.1.0") == {line}
    changelog.write_text(f"## 0.2.0\n\n{not_naming}\n\n## 0.1.0\n\n{naming}\n")
    assert unannounced({line}, changelog, "0.1.0") == {line}
    changelog.write_text(f"## 0.2.0\n\n{naming}\n\n## 0.1.0\n")
    assert unannounced({line}, changelog, "0.1.0") == set()


def test_naming_a_removed_thing_covers_its_parts_and_not_its_neighbours(tmp_path):
    changelog = tmp_path / "CHANGELOG.md"
    changelog.write_text("`Client.run` is gone.")
    lines = {"foray:Client.run", "foray:Client.run(id)", "foray:Client.runs"}
    assert unannounced(lines, changelog, "0.1.0") == {"foray:Client.runs"}

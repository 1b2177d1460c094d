"""The manual as a site. A broken link or anchor, or a page that none lists, fails its build."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import launched
from tests.support.data import ROOT


def build(source, out, *options):
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", *options]
    command += ["--conf-dir", ROOT / "docs", source, out]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_site_builds_and_is_searched_with_no_network(tmp_path):
    built = build(ROOT, tmp_path)
    assert built.returncode == 0, built.stderr
    loads_from_elsewhere = r"<(script|link|img)[^>]+(src|href)=\"(https?:)?//|url\(['\"]?https?:"
    for path in [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]:
        assert not re.search(loads_from_elsewhere, path.read_text()), path

    with launched() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.goto((tmp_path / "index.html").as_uri())
        page.get_by_placeholder("Search").fill("load_policy")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="foray_worker.playback.load_policy").click()
        expect(page.locator("dt:target + dd")).to_contain_text("weights")


@pytest.mark.parametrize("link", ["missing.md", "../README.md#missing"])
def test_a_broken_link_fails_the_build(link, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("# Read me\n")
    index = f"# Index\n\n[A link]({link})\n\n```{{toctree}}\n../README\n```\n"
    (tmp_path / "docs" / "index.md").write_text(index)
    built = build(tmp_path, tmp_path / "build", "--builder", "dummy")
    assert built.returncode == 1
    assert "xref_missing" in built.stderr

from playwright.sync_api import expect

from tests.support.stores import only_sqlite

pytestmark = only_sqlite


def drop(page, path):
    """Drag from outside the browser, as a file manager does."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 200, "data": data})


def test_a_dropped_folder_is_previewed_asked_about_and_imported(page, api, tmp_path):
    for seed in (0, 1):
        log = tmp_path / "old" / "dqn" / "Pong" / f"seed{seed}.csv"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("frames,return\n400,1\n8000,2\n")
    page.goto("/import")
    drop(page, tmp_path / "old")
    frames = page.get_by_label("Frames per step")
    expect(page.locator(".field", has=frames).locator(".error")).to_contain_text("counts frames")
    frames.fill("4")
    page.get_by_label("Agent's label").fill("<b>{label}</b>")
    page.keyboard.press("Enter")
    expect(page.locator("#preview tbody tr")).to_contain_text(["<b>dqn</b>"])
    expect(page.locator("#preview tbody tr")).to_contain_text(["0, 1"])
    expect(page.locator(".error")).to_have_count(0)
    assert api.get("/runs").json()["items"] == []
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#toast")).to_have_text("Imported 2 runs.")
    assert [run["step"] for run in api.get("/runs").json()["items"]] == [2000, 2000]


def test_a_broken_file_and_a_bad_override_are_explained_in_place(page):
    page.goto("/import")
    broken = {"name": "dqn_pong.csv", "mimeType": "text/csv", "buffer": b"step,return\n1,<i>\n"}
    page.set_input_files("#pick-files", broken)
    expect(page.locator("#preview")).to_contain_text("line 2: '<i>' under 'return' is not a number")
    page.get_by_label("Seed").fill("first")
    page.keyboard.press("Enter")
    expect(page.locator(".field .error")).to_contain_text("valid integer")
    expect(page.get_by_label("Seed")).to_have_value("first")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#preview")).to_be_empty()
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_disabled()

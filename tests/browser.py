"""The page in headless Chromium."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from samples import program, started

TRAINING = 600_000  # milliseconds
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def page(tmp_path):
    """Its console must stay clean, but for refusals by the server and for MLflow's own pages."""
    from playwright.sync_api import expect, sync_playwright

    def note(message):
        if message.type == "error" and "/mlflow/" not in page.url and "Failed to load resource" not in message.text:
            errors.append(message.text)

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser, errors = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET), []
        page = browser.new_context().new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", errors.append)
        page.on("console", note)
        page.on("response", lambda answer: answer.status == 500 and errors.append(answer.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    for run in tmp_path.glob("**/store/runs/*"):  # they outlive the page, and must not outlive a failed test
        (run / "cancelled").touch()
    assert not errors


@contextmanager
def ui(page, home, port, *arguments, env=None):
    with started(home, "ui", f"--port={port}", *arguments, env=env) as process:
        assert "pacflow is at" in process.stderr.readline()
        page.goto(f"http://127.0.0.1:{port}")
        yield process


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name, exact=True)).first.click()


def state(page, wanted):
    from playwright.sync_api import expect

    expect(page.locator("h1 .badge")).to_have_text(wanted, timeout=TRAINING)


def inspect(page, name):
    """On a phone and on a laptop: no serious finding of axe's, and no sideways scrolling.

    With SCREENSHOTS set to a folder, it leaves pictures there.
    """
    from axe_playwright_python.sync_playwright import Axe

    for width in 390, 1280:
        page.set_viewport_size({"width": width, "height": 720})
        if folder := os.environ.get("SCREENSHOTS"):
            page.evaluate("[...document.images].forEach((each) => (each.loading = 'eager'))")
            page.wait_for_function("() => [...document.images].every((each) => each.complete)")
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        found = Axe().run(page).response["violations"]
        serious = [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ]
        assert not serious, name

"""Looking after a model in Chromium: the labelling workspace, the model's page, and what goes wrong in real use."""

import shutil
from pathlib import Path

import pytest
from browser import inspect, press, state, ui
from in_process import call
from PIL import Image
from playwright.sync_api import expect
from samples import free_ports, inputs, options, save
from trained import QUICK, UNTRAINED, rows

from pacflow.api import runs
from pacflow.registry.versions import aliases
from pacflow.runs.record import RunRecord
from pacflow.runs.transitions import create_run
from pacflow.scheduling.schedules import Schedule, StoredSchedules
from pacflow.store.home import open_store

pytestmark = pytest.mark.services
TOKEN = "a-dummy-token-of-some-length"


@pytest.fixture
def site(page, project):
    (port,) = free_ports(1)
    with ui(page, project.home, port, f"--data={project.data}"):
        yield f"http://127.0.0.1:{port}"


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def test_labelling_from_the_keyboard_and_correcting_afterwards(page, project, site):
    page.goto(f"{site}/models/shapes/label")
    inspect(page, "label-empty")
    page.get_by_label("For the holdout").fill("2")
    press(page, "Choose images")
    tiles, groups = page.locator(".tile"), page.locator(".group")
    expect(tiles.first.get_by_role("textbox")).to_be_focused()
    expect(groups.last.locator("h2")).to_have_text("Holdout")
    expect(groups.last.locator(".examples, [placeholder$='?']")).to_have_count(0)
    expect(groups.first.locator(".examples img").first).to_have_js_property("naturalWidth", 224)
    paths = [Path(image.get_attribute("title")) for image in tiles.locator("img").all()]
    guess, size = groups.first.locator("h2").inner_text()[:-1], groups.first.locator(".tile").count()

    keys(page, "Enter")
    press(page, "Cancel")
    expect(page.get_by_text("is served")).to_be_visible()
    assert project.added() == {}
    press(page, "Label images")
    expect(tiles.first.get_by_role("textbox")).to_be_focused()
    keys(page, "Space")
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 1024)
    keys(page, "Escape", "Escape", "Delete", "t", "r", "Enter", "Enter", "Control+z")
    assert [tile.get_attribute("data-state") for tile in tiles.all()[:4]] == ["skipped", "unusable", "labelled", ""]
    page.keyboard.type("blot")
    keys(page, "Enter")
    expect(tiles.nth(3)).to_have_attribute("data-state", "unknown")
    page.get_by_label("A new class").fill("blot")
    keys(page, "Enter", "Shift+Enter")
    expect(groups.nth(1).get_by_role("textbox").first).to_be_focused()
    inspect(page, "label")
    keys(page, "Control+Enter")
    expect(page.get_by_text(f"{size - 2} labels were saved")).to_be_visible()
    assert project.added() == {paths[2]: "triangle", paths[3]: "blot"} | dict.fromkeys(paths[4:size], guess)
    expect(page.get_by_text("The gate lacks 100 holdout labels")).to_be_visible()

    press(page, "Saved labels")
    expect(page.get_by_text("wrong beside the others")).to_be_visible()
    inspect(page, "labels")
    page.get_by_role("link", name="blot").click()
    tiles.first.get_by_role("textbox").fill("letter_t")
    press(page, "Save the corrections")
    expect(page.get_by_text("1 label was saved")).to_be_visible()
    assert project.added()[paths[3]] == "letter_tee"
    press(page, "Undo this save")
    expect(page.get_by_text("undoing of batch").first).to_be_attached()
    assert project.added()[paths[3]] == "blot"


def test_the_models_page_and_an_old_tab(page, project, site):
    for seed in 1, 2:
        for number in range(3):
            project.arrive(100 * seed + number)
        project.retrain(f"seed={seed}", *UNTRAINED)
    call("promote", "shapes", 1), call("promote", "shapes", 2)
    page.goto(f"{site}/models/shapes")
    for text in "On the same 24 images", "The champion's mistakes", "Drift":
        expect(page.get_by_text(text).first).to_be_visible()
    inspect(page, "model")
    promote = page.get_by_role("button", name="Promote version 3")
    expect(promote).to_be_in_viewport()
    assert page.locator(".versions").evaluate("(list) => list.scrollWidth <= list.clientWidth")

    call("promote", "shapes", 3)
    press(page, "Roll back to version 1")
    expect(page.get_by_role("alert")).to_contain_text("is version 3. Nothing was rolled back")
    assert aliases("shapes")["champion"] == 3
    page.get_by_role("link", name="Compare version 1").click()
    expect(page.locator(".gallery figure").first).to_be_visible()
    inspect(page, "compare")

    press(page, "Overview")
    page.set_input_files("[type=file]", save(Image.new("RGB", (3000, 1)), project.root / "thin.png"))
    expect(page.locator(".prediction tr")).to_have_count(3)
    page.get_by_label("Images to label").fill("~photos")
    press(page, "Download the table")
    expect(page.get_by_role("alert")).to_contain_text("~photos")
    page.get_by_label("Images to label").fill(f"{project.data}/test")
    with page.expect_download() as download:
        press(page, "Download the table")
    assert len(rows(download.value.path().read_text())) == 24
    with page.expect_download() as download:
        press(page, "Download the export")
    assert download.value.suggested_filename == "shapes-3-onnx.zip"
    page.get_by_label("Labelled images").fill(f"{project.data}/test")
    press(page, "Evaluate")
    expect(page.get_by_text("models:/shapes/3 is right on")).to_be_visible()
    for path in "models", "runs":
        page.goto(f"{site}/{path}")
        inspect(page, path)


def test_mistakes_in_the_form_and_a_double_click(page, project, site):
    def refused(changes, message, button="Start the run"):
        page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
        for key, value in changes.items():
            page.fill(f'[name="{key}"]', str(value))
        press(page, button)
        expect(page.get_by_text(message).first).to_be_visible()

    (misspelt := Path(shutil.copytree(project.data / "labeled", project.data / "misspelt")) / "triangle").rename(
        f"{misspelt}s"
    )
    first = RunRecord.every(open_store())[0]
    page.goto(f"{site}/runs/{first.id}")
    inspect(page, "run")
    press(page, "Edit and run again")
    refused(inputs(project.data, "test") | {"data.labeled": misspelt.parent}, "looks like a misspelling of 'triangle'")
    expect(page.locator(".error")).not_to_contain_text("--")
    inspect(page, "new-run")
    refused({"data.labeled": "~photos"}, "~photos")
    refused({"data.labeled": project.data / "labeled", "gpus": 64}, "gpus is 64", "Check the data")
    refused({"gpus": "", "nodes": 2}, "Several nodes need a cluster", "Check the data")
    assert len(RunRecord.every(open_store())) == 1
    page.fill('[name="nodes"]', "")
    page.get_by_role("button", name="Start the run").dblclick()
    state(page, "finished")
    assert len(RunRecord.every(open_store())) == 2


def test_a_schedule_that_fails_and_is_moved(page, project, site):
    request = {"name": "shapes", "data": {"unlabeled": f"{project.data}/gone"}}
    (schedules := StoredSchedules(open_store())).put(Schedule("shapes", "0 2 1 1 *", request))
    runs.run("retrain", request, lambda _: None)
    page.goto(f"{site}/schedules")
    expect(page.locator(".alert:visible")).to_contain_text("/gone")
    press(page, "Pause")
    page.get_by_label("When shapes").fill("30 4 * * *")
    press(page, "Change the time")
    expect(page.get_by_text("At 04:30 every day")).to_be_visible()
    assert schedules.list() == [Schedule("shapes", "30 4 * * *", request, paused=True)]
    inspect(page, "schedules")


def test_a_deep_link_a_lost_server_and_a_saved_link_to_mlflow(page, project):
    (port,), env = free_ports(1), {"PACFLOW_UI_TOKEN": TOKEN}
    run = create_run(open_store(), {"name": "waiting"})
    with ui(page, project.home, port, env=env):
        page.goto(f"http://127.0.0.1:{port}/models/shapes")
        inspect(page, "enter")
        page.get_by_label("Token").fill(TOKEN)
        keys(page, "Enter")
        saved = page.get_by_text("Compare these versions").evaluate("(link) => link.href")
        assert saved.startswith(f"http://127.0.0.1:{port}/")
        page.goto(f"http://127.0.0.1:{port}/runs/{run.id}")
    expect(page.get_by_role("alert")).to_contain_text("This page is out of date")
    page.context.clear_cookies()
    with ui(page, project.home, port, env=env):
        page.goto(saved)
        page.get_by_label("Token").fill(TOKEN)
        keys(page, "Enter")
        expect(page.get_by_text("bhattacharyya/adapted").first).to_be_attached(timeout=180_000)
        made = page.request.post(
            f"http://127.0.0.1:{port}/mlflow/api/2.0/mlflow/experiments/create", data={"name": "a"}
        )
        assert made.status == 403


def test_every_page_of_an_empty_home_and_a_run_with_candidates(page, home, task):
    (port,) = free_ports(1)
    with ui(page, home, port):
        for path in "", "runs", "models", "schedules", "models/absent":
            page.goto(f"http://127.0.0.1:{port}/{path}")
            inspect(page, f"empty-{path.replace('/', '-')}")
        call("run", *options(QUICK | inputs(task) | {"model.frozen": True, "replicas": 1, "method": "pac"}))
        page.goto(f"http://127.0.0.1:{port}/runs/{RunRecord.every(open_store())[0].id}")
        expect(page.get_by_role("row").filter(has_text="Adapted backbone")).to_contain_text("%")
        press(page, "The model")
        expect(page.get_by_text("Hollow marks are estimates")).to_be_visible()
        inspect(page, "model-estimated")

"""The page, in headless Chromium."""

import json
import os
import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode

import psutil
import pytest
from browser import TRAINING, press, state, ui
from mlflow import MlflowClient
from playwright.sync_api import expect
from samples import TINY, free_ports, pacflow, wait_until

from pacflow.runs.record import RunRecord

pytestmark = pytest.mark.services


def test_from_the_demo_to_a_rollback(page, tmp_path):
    with ui(page, tmp_path / "home", *free_ports(1)):
        press(page, "Run the demo")
        state(page, "running")
        expect(page.locator("polyline").first).to_be_visible(timeout=TRAINING)
        state(page, "finished")
        press(page, "Open the report")
        expect(page.locator("h1")).to_contain_text("Adaptation helped")
        page.go_back()

        press(page, "The model")
        press(page, "Label images")
        page.get_by_label("To train on").fill("4")
        page.get_by_label("For the holdout").fill("1")
        page.keyboard.press("Enter")
        expect(page.locator(".tile input").first).to_be_focused()
        before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("home/demo/**/*")}
        for image in page.locator(".tile img").all():
            page.keyboard.type(image.get_attribute("title").split("/")[-2])
            page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_text("5 labels were saved")).to_be_visible()
        assert before == {path: path.stat().st_mtime_ns for path in tmp_path.glob("home/demo/**/*")}
        press(page, "Retrain with them")
        state(page, "finished")
        expect(page.get_by_text(re.compile("34 labeled.* 1 holdout"))).to_be_visible()

        press(page, "The model")
        expect(page.get_by_text(re.compile("On the same .* images, which none"))).to_be_visible()
        champion = page.locator("li:has(.champion)")
        other = 1 if "Version 2" in champion.locator("b").inner_text() else 2
        press(page, f"Promote version {other}")
        expect(champion.locator("b")).to_have_text(f"Version {other}")
        press(page, "Roll back")
        expect(champion.locator("b")).to_have_text(f"Version {3 - other}")
        page.set_input_files("[type=file]", min(tmp_path.glob("home/demo/handwritten/6/*")))
        expect(page.locator(".prediction th").first).to_have_text("6")
        comparison = page.get_by_text("Compare these versions").evaluate("(link) => link.href")
        snapshots = page.locator("[data-heading=Data]").all_inner_texts()
        distances = [text.rstrip("0") for text in page.locator("[data-heading=Bhattacharyya]").all_inner_texts()]

        press(page, "Schedules")
        press(page, "Create the schedule")
        expect(page.get_by_text(re.compile(r"Next on \w+day \d+ \w+ at 02:00"))).to_be_visible()
        press(page, "Pause")
        expect(page.locator(".paused")).to_be_visible()
        press(page, "Delete")
        expect(page.locator(".paused")).to_have_count(0)

        runs = json.loads(parse_qs(comparison.partition("?")[2])["runs"][0])
        versions = urlencode({"name": '"digits"', "runs": json.dumps(dict(enumerate(runs, start=1)))})
        for address in comparison, f"{comparison.partition('#')[0]}#/compare-model-versions?{versions}":
            page.goto("about:blank")  # or the last comparison's text would still be there
            page.goto(address)
            for text in (
                *snapshots,
                "bhattacharyya/adapted",
                *distances,
                "accuracy" if address == comparison else "seconds",
            ):
                expect(page.locator("body")).to_contain_text(text)


def test_runs_queue_outlive_the_page_and_can_be_cancelled(page, task, tmp_path):
    (port,), home = free_ports(1), tmp_path / "home"
    with ui(page, home, port, f"--data={task}") as process:
        for steps in 1_000_000, 5:
            page.goto(f"http://127.0.0.1:{port}")
            for name in "source", "labeled", "unlabeled":
                page.fill(f'[name="data.{name}"]', f"{task}/{name}")
            page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
            for key, value in (TINY | {"train.steps": steps}).items():
                page.fill(f'[name="{key}"]', str(value))
            press(page, "Check the data")
            expect(page.locator(".samples img").first).to_have_js_property("naturalWidth", 224)
            press(page, "Start the run")
        state(page, "queued")
        mlflow = [
            child for child in psutil.Process(process.pid).children(True) if "--workers" in " ".join(child.cmdline())
        ]
        os.kill(process.pid, signal.SIGKILL)
    assert mlflow
    wait_until(lambda: all(not child.is_running() or child.status() == "zombie" for child in mlflow))
    with ui(page, home, port, f"--data={task}"):
        press(page, "Runs")
        expect(page.locator("td .badge")).to_have_text(["queued", "running"])
        page.locator("td a").last.click()
        press(page, "Cancel")
        state(page, "stopped")
        press(page, "Runs")
        expect(page.locator("td .badge")).to_have_text(["finished", "stopped"], timeout=TRAINING)
        minutes, seconds = map(int, page.locator("tr:nth-child(2) td:nth-child(4)").inner_text().split(":"))
        first, second = (RunRecord(str(run)) for run in sorted(home.glob("store/runs/*")))
        assert 60 * minutes + seconds <= second.ending().at - first.ending().at + 2  # without its wait in the queue


@pytest.fixture
def webhook():
    told = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", told
        server.shutdown()


def test_on_a_cluster_with_s3_a_remote_mlflow_and_a_webhook(page, s3, own_servers, kubeflow, webhook, task, tmp_path):
    def submit(steps):
        page.goto(f"http://127.0.0.1:{port}")
        page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
        locations = {f"data.{name}": f"s3://images/page/{name}" for name in ("source", "labeled", "unlabeled")}
        for key, value in (locations | TINY | {"name": "clustered", "train.steps": steps}).items():
            page.fill(f'[name="{key}"]', str(value))
        press(page, "Start the run")

    for path in task.rglob("*.png"):
        s3.upload_file(str(path), "images", f"page/{path.relative_to(task)}")
    (port,), (address, told) = free_ports(1), webhook
    env = own_servers | {"KF_PIPELINES_ENDPOINT": kubeflow.host}
    kubeflow.pod_variables = own_servers | {"PACFLOW_WEBHOOK": address, "PACFLOW_HOME": str(tmp_path / "pod")}
    (tmp_path / "cluster.yaml").write_text("{gpus: 0, cpus: 1}")
    assert pacflow(tmp_path / "home", "deploy", "--image=a:1", "--cluster=cluster.yaml", env=env).returncode == 0
    with ui(page, tmp_path / "home", port, "--data=s3://images/page", env=env):
        submit(1_000_000)
        expect(page.get_by_role("row").filter(has_text="baseline").locator("progress")).to_be_visible(timeout=TRAINING)
        expect(page.get_by_text("In Kubeflow, with its logs")).to_have_attribute("href", re.compile(kubeflow.host))
        tracked = page.get_by_text("In MLflow").get_attribute("href")
        press(page, "Cancel")
        state(page, "stopped")
        assert kubeflow.state_of(kubeflow.things["runs"][0]["id"]) == "CANCELED"
        assert tracked.startswith(own_servers["MLFLOW_TRACKING_URI"])
        mlflow = MlflowClient(own_servers["MLFLOW_TRACKING_URI"])
        wait_until(lambda: mlflow.get_run(tracked.rpartition("/")[2]).info.status == "KILLED")

        submit(5)
        state(page, "finished")
        assert [(each["event"], each["model_uri"]) for each in told] == [("promoted", "models:/clustered/1")]
        press(page, "Open the report")
        expect(page.get_by_text("models:/clustered/1").first).to_be_visible()
        page.go_back()

        press(page, "Schedules")
        page.select_option("[name=name]", "clustered")
        press(page, "Create the schedule")
        expect(page.get_by_text("Kubeflow runs them")).to_be_visible()
        expect(page.get_by_text("Next on")).to_be_visible()
        kubeflow.fire(*kubeflow.things["recurringruns"])
        wait_until(lambda: kubeflow.state_of(kubeflow.things["runs"][-1]["id"]) != "RUNNING")
        press(page, "Pause")
        expect(page.locator(".paused")).to_be_visible()
        assert kubeflow.things["recurringruns"][0]["status"] == "DISABLED"
        press(page, "Runs")
        expect(page.locator("td .badge")).to_have_text(["no new data", "finished", "stopped"])

import re
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from in_process import call
from samples import inputs, prepared, save, shape

from pacflow.errors import UserError
from pacflow.runs.record import Ending, StepStatus
from pacflow.runs.transitions import create_run, end_run
from pacflow.store.home import open_store
from pacflow.web.guard import LARGEST_UPLOAD, Guard
from pacflow.web.server import create_app
from pacflow.web.site import Site

TOKEN = "a-dummy-token-of-some-length"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def root(home, task, tmp_path):
    save(shape("triangle", 1), tmp_path / "data-private/triangle/secret.png")
    return Path(shutil.copytree(task, tmp_path / "data"))


def page(root, token=None, **site):
    app = create_app(Site([str(root), "/demo"], "http://127.0.0.1:9", **site), Guard(("team.example",), token))
    return TestClient(app, "http://127.0.0.1:8080", follow_redirects=False)


def checked(root, **changes):
    return page(root).post("/", data=inputs(root) | {"model.backbone": "convnet", "action": "check"} | changes)


def test_off_loopback_it_does_not_start_without_a_token(home, monkeypatch):
    monkeypatch.setattr("socket.create_server", None)  # it must refuse before it listens
    for token in "", "short":
        monkeypatch.setenv("PACFLOW_UI_TOKEN", token)
        with pytest.raises(UserError, match="PACFLOW_UI_TOKEN"):
            call("ui", "--bind=0.0.0.0")


def test_a_token_guards_every_page(root):
    client = page(root, TOKEN)
    for path in "/", "/runs", "/models", "/schedules", "/folders", f"/thumbnail?uri={root}/test/triangle/5.png":
        assert client.get(path).status_code == 401
    assert client.post("/demo").status_code == client.post("/enter", data={"token": "wrong"}).status_code == 401
    assert client.get("/runs", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    cookie = client.post("/enter", data={"token": TOKEN}).headers["set-cookie"]
    assert (TOKEN in cookie, "HttpOnly" in cookie, client.get("/runs").status_code) == (False, True, 200)


def test_another_site_cannot_drive_it(root):
    client = page(root)
    statuses = {
        host: client.get("/runs", headers={"Host": host}).status_code
        for host in ("other.example", "team.example", "[::1]:1")
    }
    assert statuses == {"other.example": 400, "team.example": 200, "[::1]:1": 200}
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.post("/demo", headers=headers).status_code == 403
    assert client.post("/", headers={"Origin": "http://127.0.0.1:8080"}).status_code == 400  # an empty form
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert not (open_store() / "runs").children()


def test_it_reads_only_below_its_roots(root, store):
    outside = root.with_name("data-private")
    (root / "link.png").symlink_to(outside / "triangle/secret.png")
    (root / "linked").symlink_to(outside)
    (root / "labels.csv").write_text(
        f"path,label\nlabeled/triangle/0.png,triangle\n{outside}/triangle/secret.png,triangle"
    )
    assert page(root).get("/thumbnail", params={"uri": f"{root}/test/triangle/5.png"}).status_code == 200
    for uri in (
        f"{outside}/triangle/secret.png",
        f"{root}/link.png",
        f"{root}/../data-private/triangle/secret.png",
        "s3://other/a.png",
    ):
        assert "outside the folders" in page(root).get("/thumbnail", params={"uri": uri}).text
    for typed in f"{outside}/", f"{root}/linked/":
        assert page(root).get("/folders", params={"typed": typed}).json() == [f"{root}/"]
    for location in outside, root / "linked", root / "labels.csv":
        assert "outside the folders" in checked(root, **{"data.labeled": str(location), "data.confined_to": "[/]"}).text
    assert "outside the folders" in checked(root, **{"model.weights": f"{outside}/triangle/secret.png"}).text

    (root / "unlabeled/late").symlink_to(outside)  # made after the check: the run itself keeps to the roots
    with pytest.raises(UserError, match="outside the folders"):
        prepared(store, inputs(root) | {"data.confined_to": [str(root)]})


def test_names_are_shown_as_text(root):
    for folder in root.glob("*/triangle"):
        (folder / f'"{MARKUP}.png').touch()
        folder.rename(folder.with_name(MARKUP))
    run = create_run(open_store(), {"name": MARKUP})
    run.save_status("prepare", StepStatus("done", MARKUP, [MARKUP]))
    end_run(run, Ending("FAILED", MARKUP, "prepare"))
    pages = [page(root).get(path) for path in ("/runs", f"/runs/{run.id}", f"/models/{MARKUP}")]
    for answer in (*pages, checked(root), checked(root, name=f'">{MARKUP}')):
        assert "&lt;img src=x" in answer.text
        assert MARKUP not in answer.text


def test_uploads_have_a_limit(root):
    answer = page(root).post("/models/any/predict", files={"image": bytes(LARGEST_UPLOAD + 1)})
    assert answer.status_code == page(root).post("/models/any/predict", content=iter([b"endless"])).status_code == 413


def test_mistakes_stand_beside_their_field_and_a_good_form_shows_its_command(root):
    text = checked(root, **{"train.steps": "many"}).text
    assert re.search(
        r'name="train.steps"[^>]*aria-invalid="true"\s*>\s*<span class="error">train.steps cannot be', text
    )
    assert re.search(r'name="data.test"[^>]*aria-invalid', checked(root, **{"data.test": f"{root}/nowhere"}).text)
    assert f"pacflow run --source {root}/source --labeled" in checked(root).text


def test_given_a_host_it_submits_to_kubeflow_and_cancels_there(root, kubeflow, tmp_path):
    (tmp_path / "cluster.yaml").write_text(f"volumes: {{images: {root}}}")
    call("deploy", "--host", kubeflow.host, "--cluster", tmp_path / "cluster.yaml")
    client = page(root, host=kubeflow.host)
    address = client.post("/", data=inputs(root) | {"action": "start"}).headers["location"]
    (job,) = kubeflow.things["runs"]
    assert "data.confined_to" in job["runtime_config"]["parameters"]["overrides_as_key_equals_value"]
    assert "Waiting for Kubeflow" in client.get(address).text
    run = create_run(open_store(), {}, job=job["id"])  # as its first step would
    client.post(f"{address}/cancel")
    assert (kubeflow.states, run.ending().status) == (["CANCELED"], "KILLED")

"""Labelling, correcting, promoting and scheduling through the page, also from tabs that are out of date."""

import html
import io
import re
import zipfile
from pathlib import Path

import pytest
import timm
import torch
from fastapi.testclient import TestClient
from in_process import call
from PIL import Image
from samples import CLASSES, encoded, inputs
from trained import UNTRAINED, rows, snapshot_of

from pacflow.api import runs
from pacflow.api.label_queue import queued
from pacflow.data.snapshot import image_hash
from pacflow.registry.versions import aliases
from pacflow.runs.record import RunRecord
from pacflow.scheduling.schedules import Schedule, StoredSchedules
from pacflow.store.home import open_store
from pacflow.web.guard import Guard
from pacflow.web.server import create_app
from pacflow.web.site import Site
from pacflow.web.wording import for_the_page

HERE = "/models/shapes"


@pytest.fixture
def client(project, monkeypatch):
    monkeypatch.setattr(runs, "enqueue", lambda run: None)
    return TestClient(create_app(Site([str(project.root / "data"), "/demo"], ""), Guard((), None)), "http://127.0.0.1")


def choose(client, count=12, holdout=3):
    page = client.post(f"{HERE}/label/choose", data={"count": count, "holdout": holdout}).text
    return {image: html.unescape(path) for image, path in re.findall(r'name="path:(\w+)" value="([^"]+)"', page)}


def truth(path):
    return Path(path).name.split("-")[0]


def send(client, shown, labels, **more):
    form = {f"path:{image}": path for image, path in shown.items()} | {f"label:{k}": v for k, v in labels.items()}
    return client.post(f"{HERE}/label", data=form | more)


def test_only_what_was_confirmed_is_saved_and_an_old_tab_overwrites_nothing(client, project):
    shown = choose(client)
    first, second, third, *_ = shown
    assert "2 labels were saved" in send(client, shown, {first: "triangle", second: "letter ELL"}).text
    assert "0 labels were saved" in send(client, shown, {first: "triangle", second: "letter ELL"}).text
    answer = send(client, shown, {first: "letter_tee", third: "triangle"})
    assert "1 label was saved" in answer.text and "keeps that newer label" in answer.text
    wanted = {first: "triangle", second: "letter_ell", third: "triangle"}
    assert project.added() == {Path(shown[image]): label for image, label in wanted.items()}
    for _ in range(2):
        client.post(f"{HERE}/label/undo", data={"batch": 2})
    assert len(project.added()) == 2


def test_a_class_is_added_only_on_purpose_and_a_refusal_keeps_what_was_typed(client, project):
    first, second, *_ = shown = choose(client)
    refused = send(client, shown, {first: "triangles", second: "letter_tee"})
    assert (refused.status_code, project.added()) == (400, {})
    assert re.search(f'name="label:{second}" value="letter_tee"', refused.text)
    send(client, shown, {first: "triangles"}, **{"class:triangles": "triangles"})
    assert list(project.added().values()) == ["triangles"]


def test_new_arrivals_are_offered_test_images_never_and_unusable_ones_not_again(client, project):
    arrived = set(map(str, project.arrive(500)))
    choose(client, count=1000, holdout=5)
    offered = {each.path: each for each in queued("shapes").values()}
    assert arrived < offered.keys() and {Path(path).parent.name for path in offered} == {"unlabeled"}
    assert [each.guess for each in offered.values() if each.purpose == "holdout"] == [""] * 5

    image = offered[path := min(arrived)].sha256
    send(client, {image: path}, {}, **{f"mark:{image}": "unusable"})
    choose(client, count=1000)
    assert image not in queued("shapes")
    assert image not in snapshot_of(project.retrain()).images("unlabeled")
    client.post(f"{HERE}/labels/usable", data={"image": image})
    choose(client, count=1000)
    assert image in queued("shapes")


def test_a_wrong_label_comes_first_and_is_corrected_only_from_what_was_seen(client, project):
    paths = sorted((project.data / "unlabeled").iterdir())
    wrong = image_hash((path := paths[-1]).read_bytes())
    project.label({each: truth(each) for each in paths} | {path: "letter_ell"})
    assert "Looking for wrong labels" in client.get(f"{HERE}/labels").text
    page = client.get(f"{HERE}/labels?audit=true").text
    assert re.search(r'name="label:(\w+)"', page)[1] == wrong and "Looks like triangle" in page
    assert client.get(html.unescape(re.search(r'src="(/thumbnail[^"]+)"', page)[1])).status_code == 200

    for label, said in ("triangle", "1 label was saved"), ("letter_tee", "keeps that newer label"):
        assert said in client.post(f"{HERE}/labels", data={f"was:{wrong}": "letter_ell", f"label:{wrong}": label}).text
    assert project.added()[path] == "triangle"
    assert re.search(
        r"<b>letter_ell</b>, by .*<b>triangle</b>, by the page", client.get(f"{HERE}/labels?of=triangle").text
    )
    client.post(f"{HERE}/labels", data={f"was:{wrong}": "triangle", f"label:{wrong}": ""})
    assert path not in project.added()


def test_promoting_and_rolling_back_are_safe_to_repeat_and_refused_from_an_old_tab(client, project):
    for seed in 1, 2:
        project.retrain(f"seed={seed}", *UNTRAINED)
    call("promote", "shapes", 1), call("promote", "shapes", 2)
    old_tab = {"champion": 2, "version": 1}
    call("promote", "shapes", 3)
    for action in "rollback", "promote":
        answer = client.post(f"{HERE}/{action}", data=old_tab)
        assert (answer.status_code, "Version 3 is served" in answer.text) == (409, True)
    for _ in range(2):
        assert client.post(f"{HERE}/rollback", data={"champion": 3, "version": 2}).status_code == 200
        assert aliases("shapes")["champion"] == 2

    page = client.get(f"{HERE}?scores=true").text
    assert "On the same 24 images" in page and "The champion's mistakes" in page
    guesses = [
        [row["label"] for row in rows(call("predict", f"models:/shapes/{n}", "data/test", "data/unlabeled"))]
        for n in (1, 2)
    ]
    differing = sum(map(str.__ne__, *guesses))
    assert differing and f"On {differing} of 66 images" in client.get(f"{HERE}/compare?one=1&other=2").text


def test_folders_in_and_files_out_keep_to_the_roots(client, project):
    form = {"folder": str(project.data / "test"), "version": 1, "champion": 1}
    assert "is right on" in client.post(f"{HERE}/evaluate", data=form).text
    assert client.post(f"{HERE}/predictions", data=form).text == call("predict", "shapes", "data/test").replace(
        "\n", "\r\n"
    ).replace("\r\r", "\r")
    archive = client.post(f"{HERE}/export", data={"version": 1, "format": "safetensors"}).content
    assert "labels.txt" in zipfile.ZipFile(io.BytesIO(archive)).namelist()

    for file in "data/mine.pt", "private.pt":
        torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), file)
    given = {"name": "mine", "backbone": "test_resnet", "classes": "\r\n".join(CLASSES)}
    assert "Adapt it" in client.post("/models", data=given | {"file": "data/mine.pt"}).text
    assert re.search(r'name="start.model" value="mine"', client.get("/?adapt=mine").text)
    outside = form | given | {"folder": str(project.root), "file": "private.pt", "count": 1, "holdout": 0}
    for path in "/models", f"{HERE}/evaluate", f"{HERE}/predictions", f"{HERE}/label/choose":
        assert "outside the folders that the page may read." in client.post(path, data=outside).text


def test_a_mistake_starts_nothing_and_a_second_click_no_second_run(client, project):
    def start(**changes):
        return client.post("/", data=inputs(project.data) | {"action": "start", "model.backbone": "convnet"} | changes)

    (project.data / "labeled/triangle").rename(project.data / "labeled/triangel")
    assert "looks like a misspelling" in (text := start().text) and "--" not in text.partition("<main>")[2]
    (project.data / "labeled/triangel").rename(project.data / "labeled/triangle")
    for changes, message in (
        ({"gpus": 64}, "gpus is 64"),
        ({"nodes": 2}, "need a cluster"),
        ({"data.test": "~photos"}, "~photos"),
    ):
        assert ((answer := start(**changes)).status_code, message in answer.text) == (400, True)
    assert len(RunRecord.every(open_store())) == 1
    assert start(**{"train.steps": 7}).url == start(**{"train.steps": 7}).url
    *_, run = RunRecord.every(open_store())
    assert len(RunRecord.every(open_store())) == 2
    assert re.search(r'name="train.steps" value="7"', client.get(f"/?again={run.id}").text)
    thin = {"image": ("thin.png", encoded(Image.new("RGB", (3000, 1))))}
    assert 'class="prediction"' in client.post(f"{HERE}/predict", files=thin).text


def test_a_schedule_keeps_its_settings_and_its_pause_and_shows_its_failure(client, project):
    schedules, request = StoredSchedules(open_store()), {"name": "shapes", "data": {"unlabeled": "/nowhere"}}
    schedules.put(Schedule("shapes", "0 2 * * *", request))
    client.post("/schedules/shapes/pause", data={"was": "0 2 * * *"})
    for cron, status in ("0 3 * * *", 200), ("0 3 * * *", 200), ("0 4 * * *", 409):
        assert (
            client.post("/schedules", data={"name": "shapes", "was": "0 2 * * *", "cron": cron}).status_code == status
        )
    assert client.post("/schedules/shapes/delete", data={"was": "0 2 * * *"}).status_code == 409
    assert schedules.list() == [Schedule("shapes", "0 3 * * *", request, paused=True)]
    assert runs.run("retrain", request, lambda _: None).ending.status == "FAILED"
    assert re.search(r"Its last run</a>, at .*: failed. .*/nowhere", client.get("/schedules").text)
    assert "Its last run failed" in call("schedule", "list")


@pytest.mark.parametrize(
    ("wanted", "reached"), [("/runs?page=2", "/runs?page=2"), ("//other.example", "/"), ("/\\other", "/")]
)
def test_the_token_leads_on_to_the_page_that_was_asked_for_and_to_no_other_site(home, wanted, reached):
    client = TestClient(create_app(Site(["/demo"], ""), Guard((), "dummy")), "http://127.0.0.1", follow_redirects=False)
    assert 'name="next" value="/runs?page=2"' in client.get("/runs?page=2").text
    assert client.post("/enter", data={"token": "dummy", "next": wanted}).headers["location"] == reached


def test_messages_name_fields_and_leave_the_users_own_text_alone():
    message = "--labeled /a/--test/b--name: add --set 'data.new_classes=[cats]'. 'pacflow suggest' picks some."
    assert for_the_page(message) == (
        "Labelled target /a/--test/b--name: set data.new_classes to [cats] under Advanced settings. "
        "Label images picks some."
    )

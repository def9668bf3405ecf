"""The scoring server refuses what is past its limits, and keeps answering others."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from samples import BIN, encoded, free_ports, server, shape

from pacflow.registry import request_limits, scoring
from pacflow.registry.following import ChampionModel

SMALL = encoded(shape("triangle", 999, True))


def body(*images):
    return {"dataframe_records": [{"image": base64.b64encode(image).decode()} for image in images]}


def blank(side):
    """Twenty of these files fit in what the server holds at once, so that only their pixels get them refused."""
    return encoded(Image.new("RGBA", (side, side)))


def test_each_limit_is_named(project, monkeypatch):
    client = TestClient(scoring.scoring_app(ChampionModel("shapes")))
    monkeypatch.setattr(request_limits, "IMAGE_PIXELS", 100 * 100)
    monkeypatch.setattr(request_limits, "REQUEST_PIXELS", 50 * 100 * 100)
    large, as_json = body(blank(101))["dataframe_records"][0]["image"], {"Content-Type": "application/json"}
    refused = [
        ("The limit is 256", {"json": body(*[SMALL] * 257)}),
        ("Image 2 is over", {"json": body(SMALL, blank(101))}),
        ("Image 1 is over", {"json": {"inputs": {"image": [large]}}}),
        ("Image 1 is over", {"json": {"instances": [{"image": large}]}}),
        ("Image 1 is over", {"json": {"inputs": [{"image": large}]}}),
        ("together over", {"json": body(*[blank(100)] * 51)}),
        ("32 MiB", {"content": (bytes(2**20) for _ in range(33)), "headers": as_json}),
    ]
    for words, request in refused:
        answer = client.post("/invocations", **request)
        assert (answer.status_code, words in answer.text) == (413, True), answer.text
    first, second = client.post("/invocations", json=body(SMALL, b"no image")).json()["predictions"]
    assert (first["label"], "not an image" in second["error"]) == ("triangle", True)


def test_large_bodies_wait_when_the_server_holds_too_many_bytes(project, monkeypatch):
    client, raw = TestClient(scoring.scoring_app(ChampionModel("shapes"))), {"Content-Type": "image/png"}
    monkeypatch.setattr(request_limits, "_ALL_BODIES_BYTES", 0)
    large = client.post("/invocations", content=SMALL + bytes(2**20), headers=raw)
    assert (large.status_code, large.headers["Retry-After"]) == (503, "1")
    assert client.post("/invocations", content=SMALL, headers=raw).status_code == 200


def test_every_form_of_request_gets_the_same_answer_and_is_counted(project):
    client, text = TestClient(scoring.scoring_app(ChampionModel("shapes"))), base64.b64encode(SMALL).decode()
    requests = [
        {"json": body(SMALL)},
        {"json": {"inputs": {"image": [text]}}},
        {"json": {"inputs": [text]}},
        {"json": {"instances": [{"image": text}]}},
        {"content": f"image\n{text}", "headers": {"Content-Type": "text/csv"}},
        {"content": SMALL, "headers": {"Content-Type": "image/png"}},
        {"files": {"file": ("a.png", SMALL)}},
    ]
    first, *others = (client.post("/invocations", **request).json() for request in requests)
    assert (first["predictions"][0]["label"], others) == ("triangle", [first] * 6)
    assert client.post("/invocations", json={"inputs": {"picture": [text]}}).status_code == 400
    counted = client.get("/metrics").text
    assert ('pacflow_images_total{label="triangle"} 7.0' in counted, "pacflow_model_version 1.0" in counted) == (
        True,
        True,
    )


@pytest.mark.services
@pytest.mark.parametrize(("side", "statuses"), [(11_000, {413}), (6_000, {200, 503})])
def test_twenty_huge_pictures_at_once_take_under_two_gigabytes(project, side, statuses):
    (port,), huge, answered = free_ports(1), json.dumps(body(blank(side))), threading.Event()

    def post(content):
        answer = httpx.post(
            f"http://127.0.0.1:{port}/invocations",
            content=content,
            headers={"Content-Type": "application/json"},
            timeout=300,
        )
        answered.set()
        return answer

    command = [BIN / "pacflow", "serve", "shapes", f"--port={port}"]
    with server(command, f"http://127.0.0.1:{port}/ping", project.root / "log"), ThreadPoolExecutor(20) as pool:
        flood = pool.map(post, [huge] * 20)
        assert answered.wait(300)
        assert post(json.dumps(body(SMALL))).json()["predictions"][0]["label"] == "triangle"
        assert {answer.status_code for answer in flood} == statuses
        (process,) = [child for child in psutil.Process().children() if f"--port={port}" in child.cmdline()]
        peak = 1024 * int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    print(f"peak {peak / 1e9:.2f} GB")
    assert peak < 2e9

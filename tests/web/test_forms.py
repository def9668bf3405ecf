import io

from fastapi.testclient import TestClient
from PIL import Image
from samples import inputs, save

from pacflow.data import preparation
from pacflow.web.guard import Guard
from pacflow.web.server import create_app
from pacflow.web.site import Site


def page(*roots):
    return TestClient(create_app(Site([*map(str, roots), "/demo"], ""), Guard((), None)), "http://127.0.0.1")


def test_a_data_check_tells_how_far_it_is_while_it_lasts(home, task, monkeypatch):
    client, seen, pack = page(task), [], preparation.pack

    def pack_and_look(*arguments):
        packed = pack(*arguments)
        seen.append(client.get("/progress/mine").json())
        return packed

    monkeypatch.setattr(preparation, "pack", pack_and_look)
    assert client.post("/?ticket=mine", data=inputs(task) | {"model.backbone": "convnet"}).status_code == 200
    assert seen == [["reading source", 36, 36], ["reading labeled", 6, 6], ["reading unlabeled", 42, 42]]
    assert client.get("/progress/mine").json() is None


def test_a_thumbnail_keeps_its_proportions(home, tmp_path):
    wide = save(Image.new("RGB", (900, 300)), tmp_path / "wide.jpg")
    assert Image.open(io.BytesIO(page(tmp_path).get("/thumbnail", params={"uri": wide}).content)).size == (224, 75)

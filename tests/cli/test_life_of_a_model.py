"""Retraining, and the commands on registered models."""

import base64
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from fastapi.testclient import TestClient
from in_process import at_home, call, call_json
from PIL import Image
from samples import LEARNS, inputs, options, save, shape, states
from trained import rows

from pacflow.data.ledger import ModelFolder
from pacflow.errors import RunError, UserError
from pacflow.registry.following import ChampionModel
from pacflow.registry.scoring import scoring_app
from pacflow.registry.versions import aliases, find_version
from pacflow.runs.record import RunRecord
from pacflow.runs.transitions import create_run
from pacflow.store.home import open_store


@pytest.fixture
def world(task, tmp_path):
    """A name with its first version."""
    root, told = tmp_path, []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    data = Path(shutil.copytree(task, root / "data"))
    values = LEARNS | inputs(data, "test") | {"data.near_duplicates": False}
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, args=(0.05,), daemon=True).start()
        with at_home(root / "home", {"PACFLOW_WEBHOOK": f"http://127.0.0.1:{hook.server_port}/secret"}):
            first = call_json("retrain", "--name=shapes", "--set=gate.unverified=promote", *options(values))
            yield SimpleNamespace(root=root, data=data, first=first, told=told)
        hook.shutdown()


def arrive(world, first, count):
    for seed in range(first, first + count):
        for name in "letter_ell", "letter_tee", "triangle":
            save(shape(name, seed, True), world.data / "unlabeled" / f"{name}-{seed}.png")


def retrain(*settings):
    return call_json("retrain", "--name=shapes", *(f"--set={setting}" for setting in settings))


def three_versions(world):
    """The second is rolled back, and the third promoted by hand."""
    arrive(world, 100, 2)
    retrain()
    call("rollback", "shapes")
    arrive(world, 110, 1)
    retrain()
    call("promote", "shapes", 3)


def test_nothing_new_or_too_little_stops_at_the_first_step(world):
    assert world.first["gate"]["decision"] == "first"
    found = retrain()
    assert (found["status"], states(found)) == ("no new data", {"configure": "skipped"})
    arrive(world, 100, 1)
    assert "Only 3 files changed" in retrain("retrain.min_changes=10")["verdict"]


def test_suggested_labels_go_back_in_each_to_its_purpose(world):
    arrive(world, 100, 1)
    table = world.root / "to label.csv"
    call("suggest", "shapes", world.data / "unlabeled", "--count=4", "--holdout=5", "--output", table)
    with pytest.raises(UserError, match="may hold labels"):
        call("suggest", "shapes", world.data / "unlabeled", "--output", table)
    with pytest.raises(UserError, match="has no labels"):
        call("label", "shapes", table)
    asked = rows(table.read_text())
    assert [(row["purpose"], bool(row["guess"])) for row in asked] == [("train", True)] * 4 + [("holdout", False)] * 5
    table.write_text(f"path;label\n{asked[0]['path']};trinagle")
    with pytest.raises(UserError, match="misspelling of 'triangle'"):
        call("label", "shapes", table)
    table.write_text(
        "path;label\n" + "\n".join(f"{row['path']};{Path(row['path']).name.split('-')[0].upper()}" for row in asked)
    )
    call("label", "shapes", table)
    again = rows(call("suggest", "shapes", world.data / "unlabeled", "--count=99"))
    assert len(again) == 45 - 9

    arrive(world, 101, 3)
    (world.data / "source/triangle/0.png").unlink()
    found = retrain()
    run = RunRecord(found["folder"])
    assert (
        run.statuses()["prepare"].note
        == "3 classes; 35 source, 10 labeled, 49 unlabeled, 24 test, 5 holdout; 12 decoded"
    )
    assert run.statuses()["pretrain"].note.startswith("the champion's")
    assert run.plan.settings.train.steps == LEARNS["train.steps"]
    assert (found["gate"]["decision"], found["metrics"]["drift/new_images"] >= 9) == ("unverified", True)
    assert "95 more holdout labels" in find_version("shapes", 2).tags["gate.reason"]
    page = Path(found["report"]).read_text()
    assert "95 more holdout labels" in page
    assert "<h2>Drift" in page
    trained = ModelFolder(open_store(), "shapes").ledger().trained.values()
    assert (
        sorted((label["origin"], label["versions"]) for label in trained)
        == [("added", [2])] * 4 + [("files", [1, 2])] * 6
    )


def test_the_served_model_follows_a_rollback_which_the_next_night_respects(world):
    arrive(world, 100, 2)
    retrain()
    served_model = ChampionModel("shapes")
    image = base64.b64encode((world.data / "test/triangle/5.png").read_bytes()).decode()

    def served():
        served_model.refresh()
        answer = TestClient(scoring_app(served_model)).post(
            "/invocations", json={"dataframe_records": [{"image": image}]}
        )
        assert answer.json()["predictions"][0]["label"] == "triangle"
        return int(answer.headers["Model-Version"])

    assert served() == 2
    call("rollback", "shapes")
    assert served() == 1
    with pytest.raises(UserError, match="no earlier champion"):
        call("rollback", "shapes")
    assert retrain("checkpoint_seconds=99")["gate"]["reason"] == "A person rolled this very model back."
    arrive(world, 110, 1)
    assert retrain()["gate"]["decision"] == "waiting"
    assert aliases("shapes") == {"champion": 1, "challenger": 3}
    call("promote", "shapes", 3)
    assert (served(), aliases("shapes")) == (3, {"champion": 3})
    with pytest.raises(UserError, match="no version 9"):
        call("promote", "shapes", 9)


def test_the_webhook_is_told_of_promotions_and_failures(world):
    three_versions(world)
    with pytest.raises(RunError, match="diverged"):
        retrain("train.head_learning_rate=1e30")
    events = ["promoted", "promoted", "rolled_back", "waiting", "promoted", "failed"]
    assert [message["event"] for message in world.told] == events


def test_compare(world):
    three_versions(world)
    text = call("compare", "shapes", "--picture", world.root / "versions.png")
    assert "3 champion" in text
    assert f"compare-runs?runs=%5B%22{world.first['run_id']}" in text
    found = rows(call("compare", "shapes", "--csv", "-"))
    assert [row["decision"] for row in found] == ["first", "rolled back", "promoted by hand"]
    assert float(found[0]["accuracy"]) == world.first["metrics"]["accuracy"]
    assert all(row[column] for row in found for column in ("snapshot", "backbone", "gain", "bhattacharyya", "seconds"))
    assert Image.open(world.root / "versions.png").width > 1000


def test_an_export_predicts_as_the_registered_model_does(world):
    folder = world.root / "exported"
    call("export", "shapes", "--format=onnx", "--output", folder)
    expected = call("predict", "shapes", world.data / "test")
    assert call("predict", folder, world.data / "test") == expected
    recipe, labels = (
        json.loads((folder / "preprocessing.json").read_text()),
        (folder / "labels.txt").read_text().split(),
    )
    side, margin = recipe["resize"]["width"], (recipe["resize"]["width"] - recipe["centre_crop"]) // 2
    images = np.array(
        [Image.open(row["path"]).resize((side, side), Image.BILINEAR) for row in rows(expected)], "float32"
    )
    batch = images[:, margin:-margin, margin:-margin].transpose(0, 3, 1, 2)
    (found,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"images": batch})
    assert [labels[k] for k in found.argmax(axis=1)] == [row["label"] for row in rows(expected)]
    assert found.max(axis=1) == pytest.approx([float(row["confidence"]) for row in rows(expected)], abs=1e-3)
    with pytest.raises(UserError, match="exists already"):
        call("export", "shapes", "--output", folder)

    least = float(np.median(found.max(axis=1))) - 1e-3
    for row in rows(call("predict", "shapes", world.data / "test", "--min-confidence", least)):
        assert bool(row["label"]) == (float(row["confidence"]) >= least)


def test_gc_shows_first_spares_what_is_kept_and_waits_for_other_runs(world):
    def stored():
        return {file.uri for file in open_store().walk()}

    three_versions(world)
    (open_store() / f"results/train/{'0' * 32}/checkpoint.safetensors").write(b"cut short")
    (theirs := open_store() / "results/2026/survey.csv").write(b"not pacflow's")
    for path in sorted(world.data.glob("unlabeled/*"))[::2]:
        path.unlink()
    latest = retrain()
    call("promote", "shapes", 4)
    before = stored()
    assert "Nothing was removed" in call("gc", "--keep=1")
    assert stored() == before
    other = create_run(open_store(), {})
    with pytest.raises(RunError, match="is using the store"):
        call("gc", "--yes")
    other.marker.delete()
    assert "models:/shapes/3, models:/shapes/4" in call("gc", "--keep=1", "--yes")
    assert {uri.split("/store/")[1].split("/")[0] for uri in before - stored()} >= {"results", "backbones", "features"}
    assert not any("checkpoint" in uri for uri in stored())
    assert theirs.exists()
    assert "nothing to remove" in call("gc", "--keep=1")
    again = retrain("checkpoint_seconds=98", "retrain.keep_versions=1")
    assert again["model_uri"] == latest["model_uri"]
    assert {step for step, state in states(again).items() if state == "done"} == {"configure", "gate", "report", "tidy"}
    assert len(rows(call("predict", "models:/shapes/1", world.data / "test"))) == 24

"""A home that version 0.1.0 made: two versions, added labels, a rollback and a schedule."""

import base64
import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from filelock import FileLock
from in_process import at_home, call, call_json
from samples import save, shape
from trained import rows, snapshot_of

from pacflow.data.ledger import ModelFolder
from pacflow.registry.following import ChampionModel
from pacflow.registry.scoring import scoring_app
from pacflow.runs.record import RunRecord
from pacflow.store.home import open_store

ROOT = Path("/tmp/pacflow-0.1.0")  # where it was made, which its requests and its labels name


@pytest.fixture
def released():
    with FileLock(f"{ROOT}.lock"), tarfile.open(Path(__file__).parent / "homes/0.1.0.tar.gz") as archive:
        shutil.rmtree(ROOT, ignore_errors=True)
        archive.extractall(ROOT, filter="data")
        with at_home(ROOT / "home"):
            yield
        shutil.rmtree(ROOT)


def test_it_lists_predicts_serves_and_retrains(released):
    versions = rows(call("compare", "shapes", "--csv", "-"))
    assert [(row["alias"], row["decision"]) for row in versions] == [("champion", "first"), ("", "rolled back")]
    assert "At 02:00 every day" in call("schedule", "list")
    for number in 1, 2:
        expected = rows((ROOT / f"predictions-{number}.csv").read_text())
        found = rows(call("predict", f"models:/shapes/{number}", ROOT / "images/test"))
        assert [row["label"] for row in found] == [row["label"] for row in expected]
        confidences = [[float(row["confidence"]) for row in table] for table in (found, expected)]
        assert confidences[0] == pytest.approx(confidences[1], abs=1e-3)

    first = rows((ROOT / "predictions-1.csv").read_text())[0]
    record = {"image": base64.b64encode(Path(first["path"]).read_bytes()).decode()}
    answer = TestClient(scoring_app(ChampionModel("shapes"))).post("/invocations", json={"dataframe_records": [record]})
    assert (answer.headers["Model-Version"], answer.json()["predictions"][0]["label"]) == ("1", first["label"])

    assert len(ModelFolder(open_store(), "shapes").ledger().trained) == 6 + 2
    save(shape("triangle", 500, True), ROOT / "images/unlabeled/new.png")
    again = call_json("retrain", "--name=shapes")
    assert (again["model_uri"], again["gate"]["decision"]) == ("models:/shapes/3", "waiting")  # as after any rollback
    assert "8 labeled" in RunRecord(again["folder"]).statuses()["prepare"].note
    assert call("gc", "--keep=1", "--yes").startswith("Keeping the work of models:/shapes/1, models:/shapes/3")


def test_its_labels_find_their_pictures_wherever_those_and_the_home_have_gone(released):
    by_path = json.loads((ROOT / "home/store/models/shapes/labels.json").read_text())["labels"]
    expected = {hashlib.sha256(Path(path).read_bytes()).hexdigest(): label for path, label in by_path.items()}
    moved, _ = map(Path, by_path)
    moved.rename(renamed := moved.with_name("renamed.png"))
    save(shape("triangle", 500, True), moved)
    with at_home((ROOT / "home").rename(ROOT / "another home")):
        added = [row for row in rows(call("labels", "shapes")) if row["origin"] == "added"]
        assert {row["sha256"]: row["label"] for row in added} == expected
        assert str(renamed) in [row["path"] for row in added]
        labeled = {
            entry.image: entry.label for entry in snapshot_of(call_json("retrain", "--name=shapes")).of("labeled")
        }
        assert (len(labeled), expected.items() <= labeled.items()) == (8, True)
    assert not (ROOT / "home").exists()

"""What an earlier pacflow stored still opens, whole."""

import json
import tarfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from in_process import call, call_json
from samples import fitting

from pacflow.config.request import flatten
from pacflow.data.ledger import ModelFolder
from pacflow.data.shards import Shards
from pacflow.data.snapshot import Snapshot
from pacflow.models.stored import StoredModel
from pacflow.runs.added_labels import unmatched_labels
from pacflow.runs.record import RunRecord
from pacflow.runs.step import read_result
from pacflow.store.home import open_path, open_store
from pacflow.training.loop import Callbacks


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda path: path.name)
def expected(request, home):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    return json.loads(Path("expected.json").read_text())


def test_the_model_predicts_as_it_did(expected):
    rows = [line.split(",") for line in call("predict", "./model", "images/test").splitlines()[1:]]
    served = mlflow.pyfunc.load_model("model").predict(
        pd.DataFrame({"image": [Path(row[0]).read_bytes() for row in rows]})
    )
    assert [row[1] for row in rows] == list(served["label"]) == expected["labels"]
    assert [float(row[2]) for row in rows] == pytest.approx(expected["confidences"], abs=1e-3)


def test_the_store_opens_and_a_new_run_builds_on_it(expected):
    store = open_store()
    (run,) = (RunRecord(folder.uri) for folder in (store / "runs").children())
    results = {step: store / status.result for step, status in run.statuses().items() if status.result}
    assert (run.ending().status, run.plan.settings.name, all(read_result(place.uri) for place in results.values())) == (
        "FINISHED",
        "shapes",
        True,
    )
    snapshot = Snapshot.load(results["prepare"], with_answers=True)
    assert StoredModel.open(store, results["train"]).classifier().head.output.out_features == len(snapshot.classes)
    for folder in (*(store / "pixels").children(), *(store / "features").children()):
        assert len(Shards(folder).take(snapshot.images("labeled"))) == len(snapshot.of("labeled"))
    assert "At 02:00 every day" in call("schedule", "list")
    assert list(unmatched_labels(ModelFolder(store, "shapes")).values()) == ["triangle"]

    values = dict(flatten(run.plan.request)) | {
        f"data.{name}": str(Path("images", name).absolute()) for name in ("source", "labeled", "unlabeled", "test")
    }
    loop, _, _ = fitting(store, values).assemble(Callbacks())
    loop.state.restore(open_path("checkpoint.safetensors"))
    assert loop.state.step == 5
    call("relink")  # the archive holds no MLflow
    again = RunRecord(call_json("run", *(f"--set={key}={value}" for key, value in values.items()))["folder"])
    assert again.statuses()["prepare"].note.endswith(" 0 decoded")
    assert (
        Snapshot.load(store / again.statuses()["prepare"].result).images("holdout") == snapshot.images("holdout") != []
    )

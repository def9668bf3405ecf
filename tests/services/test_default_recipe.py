"""What a user gets with no option but the folders. The two networks' weights are downloaded."""

import csv
import io
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from in_process import at_home
from samples import outcome, pacflow

from pacflow.runs.record import RunRecord

pytestmark = pytest.mark.services


def test_it_weighs_three_candidates_and_its_model_serves_as_it_predicts(task, tmp_path):
    home, folders = (
        tmp_path / "home",
        [f"--{name}={task / name}" for name in ("source", "labeled", "unlabeled", "test")],
    )
    found = outcome(pacflow(home, "run", *folders, "--json", env={"HF_HUB_OFFLINE": "0", "OMP_NUM_THREADS": "2"}))
    metrics = found["metrics"]
    assert metrics["accuracy"] >= max(0.9, metrics["baseline_accuracy"])
    assert min(metrics[f"candidate/{name}/estimate"] for name in ("baseline", "adapted", "network")) > 0.7
    assert not RunRecord(found["folder"]).plan.settings.augment.turn  # these shapes have an upright

    rows = list(csv.DictReader(io.StringIO(pacflow(home, "predict", "pacflow", task / "test").stdout)))
    with at_home(home):
        mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow.db")
        model = mlflow.pyfunc.load_model(found["model_uri"])
    served = pd.concat([model.predict(pd.DataFrame({"image": [Path(row["path"]).read_bytes()]})) for row in rows])
    assert list(served["label"]) == [row["label"] for row in rows]
    assert list(served["confidence"]) == pytest.approx([float(row["confidence"]) for row in rows], abs=0.01)

"""The installed command, from folders to a served model."""

import base64
import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from mlflow import MlflowClient
from safetensors.torch import load
from samples import BIN, CLASSES, TINY, free_ports, inputs, options, outcome, pacflow, server, states, wait_until

from pacflow.models.stored import StoredModel
from pacflow.store.files import Files
from pacflow.store.path import StorePath

ODD_CLASS = "<b>$x^$ & 三角's"


def client(home):
    return MlflowClient(f"sqlite:///{home}/mlflow.db")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def first(task, tmp_path_factory):
    root = tmp_path_factory.mktemp("run") / "mes données python3"  # kfp rewrites "python3" in arguments
    data = Path(shutil.copytree(task, root / "data"))
    for folder in data.glob("*/triangle"):
        folder.rename(folder.with_name(ODD_CLASS))
    (root / "random.py").write_text("raise SystemExit('the current folder shadows the standard library')")
    arguments = ["run", "--name", "shapes", "--json", *options({**TINY, **inputs(data, "validation", "test")})]
    result = pacflow(root / "home", *arguments)
    return SimpleNamespace(home=root / "home", data=data, arguments=arguments, result=result, found=outcome(result))


def test_every_step_runs_and_the_terminal_stays_clean(first):
    assert {step for step, state in states(first.found).items() if state != "done"} == {"finetune"}
    assert first.found["model_uri"] == "models:/shapes/1"
    starts = {line.split()[0] for line in first.result.stderr.splitlines()}
    assert starts == {"Preset", *states(first.found)} - {"configure"}


def test_mlflow_has_one_row_with_settings_metrics_curves_and_the_model(first):
    mlflow = client(first.home)
    run = mlflow.get_run(first.found["run_id"])
    assert run.info.status == "FINISHED"
    assert (run.data.params["train.steps"], run.data.params["consistency.threshold"]) == ("30", "0.9")
    assert first.found["metrics"].items() <= run.data.metrics.items()
    assert {"accuracy", "gain", "bhattacharyya/pretrained", "proxy_a_distance/start"} <= run.data.metrics.keys()
    assert {"report.html", "settings.yaml"} <= {file.path for file in mlflow.list_artifacts(run.info.run_id)}

    below = mlflow.search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    children = {child.info.run_name: child.info for child in below}
    assert {name: info.status for name, info in children.items()} == dict.fromkeys(
        ("pretrain", "baseline", "train"), "FINISHED"
    )
    curve = mlflow.get_metric_history(children["train"].run_id, "pseudo_label_rate")
    assert sorted(point.step for point in curve) == list(range(1, 31))

    champion = mlflow.get_model_version_by_alias("shapes", "champion")
    logged = mlflow.get_logged_model(champion.source.removeprefix("models:/"))
    assert {metric.key: metric.value for metric in logged.metrics}["accuracy"] == first.found["metrics"]["accuracy"]


def test_the_report_is_self_contained_and_names_stay_text(first):
    page = Path(first.found["report"]).read_text()
    for part in "Confusion matrix", "Pseudo-label rate", "least separated", "Feature map, start", "least certain":
        assert part in page
    assert page.count("src=") == page.count('src="data:image/') > 24
    assert "&lt;b&gt;$x^$ &amp; 三角" in page
    assert ODD_CLASS not in page


def test_predict_gives_the_accuracy_that_the_run_reported(first):
    result = pacflow(first.home, "predict", "shapes", first.data / "test", "--output", "out/predictions.csv")
    assert result.returncode == 0, result.stderr
    found = rows((first.home.parent / "out/predictions.csv").read_text())
    assert list(found[0]) == ["path", "label", "confidence"]
    right = [row["label"] == Path(row["path"]).parent.name for row in found]
    assert sum(right) / 24 == first.found["metrics"]["accuracy"]


def test_the_served_model_agrees_with_predict_at_any_batch_size(first, tmp_path):
    images = Path(shutil.copytree(first.data / "source" / "letter_tee", tmp_path / "images"))
    (images / "broken.png").write_text("not an image")
    expected = rows(pacflow(first.home, "predict", "models:/shapes/1", images).stdout)
    (port,) = free_ports(1)
    # Shadowing the package shows that the model needs none of it.
    (tmp_path / "pacflow.py").write_text("raise ImportError('pacflow is not installed')")
    env = {"MLFLOW_TRACKING_URI": f"sqlite:///{first.home}/mlflow.db", "PYTHONPATH": str(tmp_path)}
    command = [BIN / "mlflow", "models", "serve", "-m", "models:/shapes@champion", "--env-manager", "local"]

    def ask(batch):
        records = [{"image": base64.b64encode(Path(row["path"]).read_bytes()).decode()} for row in batch]
        body, headers = json.dumps({"dataframe_records": records}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, headers)
        return json.load(urllib.request.urlopen(request))["predictions"]

    with server([*command, "--port", str(port)], f"http://127.0.0.1:{port}/ping", tmp_path / "log", env):
        together, alone = ask(expected), [ask([row])[0] for row in expected]
    for served in together, alone:
        assert "not an image" in served[-1]["error"] == expected[-1]["error"]
        for answer, row in zip(served[:-1], expected[:-1], strict=True):
            assert answer["label"] == row["label"]
            assert answer["probabilities"][row["label"]] == pytest.approx(float(row["confidence"]), abs=2e-4)
            assert sum(answer["probabilities"].values()) == pytest.approx(1)


def test_a_runs_logged_settings_repeat_it_and_every_result_is_reused(first, tmp_path):
    config = client(first.home).download_artifacts(first.found["run_id"], "settings.yaml", str(tmp_path))
    again = outcome(pacflow(first.home, "run", config, "--json"))
    assert {step for step, state in states(again).items() if state != "reused"} == {
        "configure",
        "finetune",
        "gate",
        "report",
    }
    assert (again["model_uri"], again["metrics"]) == (first.found["model_uri"], first.found["metrics"])
    assert again["run_id"] != first.found["run_id"]


def test_training_does_not_depend_on_the_test_set_and_without_one_accuracy_is_not_claimed(first):
    found = outcome(pacflow(first.home, *first.arguments[:-2]))
    assert {states(found)[step] for step in ("pretrain", "baseline", "train", "register")} == {"reused"}
    assert "accuracy" not in found["metrics"]
    page = Path(found["report"]).read_text()
    assert "Accuracy was not measured" in page
    assert "predictions stand in" in page


def test_a_run_on_an_existing_name_goes_through_the_gate(first):
    found = outcome(pacflow(first.home, *first.arguments, *options({"model.frozen": True, "gate.unverified": "wait"})))
    assert states(found)["pretrain"] == "skipped"
    assert (found["model_uri"], found["champion"]) == ("models:/shapes/2", False)
    assert found["gate"]["title"].startswith("Version 1 stays the champion;")
    assert int(client(first.home).get_model_version_by_alias("shapes", "champion").version) == 1


def last_run(home, name):
    mlflow = client(home)
    runs = mlflow.search_runs([mlflow.get_experiment_by_name(name).experiment_id])
    return next(run for run in runs if "pacflow.folder" in run.data.tags)


def test_a_failed_step_fails_the_run_and_registers_nothing(first):
    result = pacflow(first.home, *first.arguments, "--set", "name=diverges", "--set", "train.head_learning_rate=1e30")
    assert (result.returncode, result.stdout) == (1, "")
    assert "diverged" in result.stderr
    assert "Traceback" not in result.stderr
    assert last_run(first.home, "diverges").info.status == "FAILED"
    assert not client(first.home).search_model_versions("name = 'diverges'")


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_command_leaves_no_process(first, sign):
    arguments = [*first.arguments, "--set", f"name={sign.name}", "--set", "train.steps=1000000"]
    process = subprocess.Popen(
        [BIN / "pacflow", *arguments],
        env=os.environ | {"PACFLOW_HOME": str(first.home)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )

    def paths():
        return first.home.glob("store/runs/*/steps/*.json")

    stale = set(paths())
    try:
        wait_until(lambda: any('"total": 1000000' in path.read_text() for path in set(paths()) - stale))
        children = psutil.Process(process.pid).children(recursive=True)
    finally:
        process.send_signal(sign)
    assert process.wait(120) != 0
    assert len(children) >= 2
    wait_until(lambda: all(not child.is_running() or child.status() == "zombie" for child in children), 20)
    if sign == signal.SIGINT:
        assert last_run(first.home, sign.name).info.status == "KILLED"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.source=nowhere", "nowhere does not exist"),
        ("train.stpes=1", "Did you mean train.steps?"),
        ("data.labeled=misspelt", "'trinagle' looks like a misspelling of 'triangle'"),
    ],
)
def test_mistakes_give_one_message_and_status_2_before_any_work(task, tmp_path, change, message):
    shutil.copytree(task / "labeled/triangle", tmp_path / "misspelt/trinagle")
    result = pacflow(tmp_path / "home", "run", *options(inputs(task)), "--set", change)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr
    assert not (tmp_path / "home/store/results").exists()


@pytest.mark.parametrize("model", ["unknown", "models:/shapes/9", "some/folder"])
def test_predict_names_a_missing_model(first, model):
    result = pacflow(first.home, "predict", model, first.data / "test")
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert model in result.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", BIN / "pacflow", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "mlflow", "kfp", "numpy", "pydantic"}


def test_two_processes_train_the_weights_that_one_does(task, tmp_path):
    # Three labelled images a step do not divide between two processes; the other batches do.
    (tmp_path / "labels.txt").write_text("\n".join(f"{task}/labeled/{name}/0.png {name}" for name in CLASSES))
    values = {**TINY, **inputs(task), "data.labeled": tmp_path / "labels.txt", "train.steps": 3, "pretext": "none"}
    values |= {"consistency.threshold": 0.35, "train.learning_rate": 0.001}
    weights = []
    for processes in 1, 2:
        home = tmp_path / str(processes)
        arguments = ["run", "--json", *options({**values, "processes": processes})]
        outcome(pacflow(home, *arguments, env={"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}))
        store = StorePath(Files(), str(home / "store"))
        models = {
            path.name: StoredModel.open(store, store / "results/train" / path.name)
            for path in home.glob("store/results/train/*")
        }
        weights.append({key: load(model.backbone_file.read()) for key, model in models.items()})
    assert len(weights[0]) == 2  # the baseline and the adapted model
    torch.testing.assert_close(*weights, atol=1e-5, rtol=1e-4)

"""The compiled pipelines, run behind the Kubeflow double."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from in_process import call, call_json
from mlflow import MlflowClient
from samples import TINY, inputs, options, wait_until

from pacflow.api import runs
from pacflow.api.trial_run import trial_run
from pacflow.config.cluster import IN_POD
from pacflow.errors import RunError
from pacflow.runs.record import RunRecord
from pacflow.runs.step import running
from pacflow.runs.transitions import create_run
from pacflow.steps.plan_study import plan_study
from pacflow.store.home import open_store

BRIEF = TINY | {"train.steps": 4}


@pytest.fixture
def cluster(kubeflow, home, task, monkeypatch):
    servers = {"PACFLOW_STORE": f"{home}/store", "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db"}
    for name, value in (servers | {"KF_PIPELINES_ENDPOINT": kubeflow.host}).items():
        monkeypatch.setenv(name, value)
    for module in "launch.submission", "api.trial_run":
        monkeypatch.setattr(f"pacflow.{module}._POLL_SECONDS", 0.2)
    Path("cluster.yaml").write_text(json.dumps({"gpus": 0, "cpus": 1, "volumes": {"all": str(task.parent)}}))
    call("deploy", "--image=team/pacflow:1", "--cluster=cluster.yaml")
    kubeflow.pod_variables = {}
    return kubeflow


def test_retry_finishes_a_retraining_that_had_failed(cluster, task):
    data = Path(shutil.copytree(task, "data")).absolute()
    (obstacle := Path(os.environ["PACFLOW_STORE"], "results")).parent.mkdir(parents=True)
    obstacle.touch()
    with pytest.raises(RunError, match="The prepare step failed"):
        call("submit", "--retrain", "--wait", *options(BRIEF | inputs(data)))
    obstacle.unlink()
    cluster.start(job := cluster.things["runs"][0])
    assert cluster.processes[job["id"]].wait(300) == 0
    run = runs.find(job["id"])
    assert (run.state(), run.marker.exists()) == ("finished", False)
    assert MlflowClient(os.environ["MLFLOW_TRACKING_URI"]).get_run(run.plan.tracked.run_id).info.status == "FINISHED"
    assert "taskFinalStatus" not in json.dumps(cluster.spec_of(job))  # which 2.16 leaves at RUNNING here


def test_a_study_runs_in_batches_and_a_failed_cell_loses_no_other(cluster, task, monkeypatch):
    monkeypatch.setattr("pacflow.pipelines.graphs._MOST_BATCHES", 1)
    call("deploy", "--image=team/pacflow:1", "--cluster=cluster.yaml")
    study = {"settings": BRIEF | inputs(task, "test"), "grid": {"pretrain.learning_rate": ["1e30", "0.01"]}}
    Path("study.yaml").write_text(yaml.safe_dump(study))
    job = call_json("study", "study.yaml", "--submit")["job"]
    cluster.processes[job].wait(300)
    run = runs.find(job)
    assert [RunRecord.named(run.store, cell["run"]).state() for cell in run.cells()] == ["failed", "finished"]
    assert len(list(csv.DictReader((run.place / "table.csv").read().decode().splitlines()))) == 2


def test_a_large_study_has_no_more_batches_than_it_is_allowed(home):
    study = {"name": "large", "settings": {"data": {"target": "s3://a"}}, "grid": {"train.steps": list(range(1, 251))}}
    batches = plan_study("job", yaml.safe_dump(study), 100)
    assert (len(batches), len({cell for batch in batches for cell in batch.split()})) == (84, 250)


def test_doctor_sends_a_run_through_and_names_what_failed(cluster, monkeypatch):
    def found():
        return {name: (passed, text) for name, passed, text in trial_run(cluster.host, None)}

    healthy = found()
    assert {"scheduling", "train", "GPU", "MLflow", "registration", "exit handler"} <= healthy.keys()
    assert [name for name, (passed, _) in healthy.items() if not passed] == []

    cluster.pod_variables = {"PACFLOW_STORE": ""}
    ((name, (passed, text)),) = found().items()
    assert (name, passed, "no step wrote to" in text) == ("store", False, True)

    cluster.pod_variables, cluster.states = None, ["PENDING"]
    monkeypatch.setattr("pacflow.api.trial_run._STALLED_SECONDS", 1)
    with pytest.raises(RunError, match="These checks failed: scheduling"):
        call("doctor", "--run")
    wait_until(lambda: cluster.states == ["CANCELED"], 1)


def test_a_scratch_volume_that_cannot_be_written_is_named(home, monkeypatch):
    run = create_run(open_store(), {})
    monkeypatch.setenv(IN_POD, '{"image": "a:1"}')
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    with pytest.raises(SystemExit), running(run.place.uri, "prepare"):
        pass
    assert "cluster.scratch_class" in run.statuses()["prepare"].note

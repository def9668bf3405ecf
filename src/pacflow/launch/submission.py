"""Starting a run on Kubeflow, and waiting for its true result."""

import os
import time
from typing import Any, NamedTuple

from pacflow.config.request import SettingsDict
from pacflow.errors import RunError
from pacflow.launch.compiling import as_form
from pacflow.launch.deployment import hardware_of, pipeline_for
from pacflow.launch.kubeflow import Kubeflow
from pacflow.launch.local import Watch
from pacflow.launch.outcome import outcome_of
from pacflow.runs.record import RunRecord
from pacflow.runs.transitions import end_run, judge, stopped
from pacflow.store.home import open_store
from pacflow.tracking.connection import is_embedded, shown_uri

ENDS = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")  # the SDK's own wait would never end for a cancelled run
_POLL_SECONDS = 3
_PATIENCE_SECONDS = 300


class Submitted(NamedTuple):
    job: str
    kubeflow: str
    mlflow: str | None


def submit(kubeflow: Kubeflow, kind: str, request: SettingsDict, changes: SettingsDict) -> Submitted:
    with pipeline_for(kubeflow, kind, changes | hardware_of(request)) as (pipeline, cluster):
        form, experiment = as_form(kind, request, cluster), kubeflow.experiment()
        with kubeflow.calling() as client:
            job = client.run_pipeline(
                experiment, f"{kind} {request.get('name', 'pacflow')}", params=form, **pipeline
            ).run_id
    mlflow = cluster.mlflow_url or (None if is_embedded() else shown_uri())
    return Submitted(job, kubeflow.link(f"runs/details/{job}"), mlflow and f"{mlflow.rstrip('/')}/#/experiments")


def state_of(kubeflow: Kubeflow, job: str) -> str:
    with kubeflow.calling() as client:
        return client.get_run(job).state or "PENDING"


def terminate_job(kubeflow: Kubeflow, job: str) -> None:
    with kubeflow.calling() as client:
        client.terminate_run(job)


def terminate(kubeflow: Kubeflow, run: RunRecord) -> None:
    """The exit handler of a terminated run does not get to close it."""
    terminate_job(kubeflow, run.about.job)
    end_run(run, stopped())


def wait(kubeflow: Kubeflow, submitted: Submitted, watch: Watch) -> dict[str, Any]:
    """With PACFLOW_STORE set here as on the cluster, the steps' own records show progress and have the last word."""
    state, run, answered = "", None, time.monotonic()
    while state not in ENDS:
        time.sleep(_POLL_SECONDS if state else 0.2)
        try:
            state, answered = state_of(kubeflow, submitted.job), time.monotonic()
            if os.environ.get("PACFLOW_STORE") and (run := run or RunRecord.of_job(open_store(), submitted.job)):
                watch(run)
        except RunError:
            if time.monotonic() - answered > _PATIENCE_SECONDS:
                raise
            state = state or "PENDING"
    where = f"The run is at {submitted.kubeflow}"
    if run:
        ending = run.ending() or end_run(run, stopped() if state == "CANCELED" else judge(run))
        return outcome_of(run, ending, where)
    if state != "SUCCEEDED":
        raise RunError(f"Kubeflow says {state}. {where}")
    return {"status": "finished", "verdict": "Kubeflow says SUCCEEDED."}

"""`doctor --run`: a short pipeline on the demo's images, and what each part of the installation did with it."""

import os
import secrets
import time
from collections.abc import Iterator

from pacflow.api import cluster, runs
from pacflow.api.demo import demo_options
from pacflow.api.requests import build_request
from pacflow.api.servers import connect_to_kubeflow
from pacflow.config.request import SettingsDict
from pacflow.errors import RunError, UserError, explain
from pacflow.launch.kubeflow import Kubeflow
from pacflow.launch.submission import ENDS, terminate_job
from pacflow.registry.versions import RUN, version_if_any
from pacflow.runs.record import RunRecord, StepStatus
from pacflow.runs.transitions import end_run, judge, stopped
from pacflow.tracking.connection import connected, shown_uri

NAME = "pacflow-doctor"
_POLL_SECONDS = 2
_STALLED_SECONDS = 900  # a new node may have to start, and pull the image
Finding = tuple[str, bool, str]


def trial_run(host: str | None, namespace: str | None) -> Iterator[Finding]:
    if host and not (os.environ.get("PACFLOW_STORE") and os.environ.get("MLFLOW_TRACKING_URI")):
        raise UserError("To follow the run, set PACFLOW_STORE and MLFLOW_TRACKING_URI here as they are on the cluster.")
    # A new seed, or the store would spare it the training.
    brief = {"name": NAME, "seed": secrets.randbelow(2**31), "pretrain.steps": 10, "train.steps": 20}
    request = build_request(None, demo_options(shared=bool(host)) | brief, [])
    if host:
        yield from _on_the_cluster(connect_to_kubeflow(host, namespace), request)
    else:
        yield from _findings(runs.run("run", request, lambda _: None).record)


def _on_the_cluster(kubeflow: Kubeflow, request: SettingsDict) -> Iterator[Finding]:
    submitted, began = cluster.submit(kubeflow, "run", request, {}), time.monotonic()
    run, seen, moved, state = None, dict[str, StepStatus](), began, ""
    while state not in ENDS and time.monotonic() - moved < _STALLED_SECONDS:
        time.sleep(_POLL_SECONDS)
        state = cluster.state_of(kubeflow, submitted.job)
        if not run and (run := runs.find(submitted.job)):
            yield "scheduling", True, f"The first step reached the store after {time.monotonic() - began:.0f} s."
        if run and (now := run.statuses()) != seen:
            seen, moved = now, time.monotonic()
    if state not in ENDS:
        terminate_job(kubeflow, submitted.job)
        after = f"the step after {list(seen)[-1]}" if seen else "the first step"
        wanted = "its image, GPUs, memory or volumes"
        yield (
            "scheduling",
            False,
            f"The pod of {after} made no progress, and may be waiting for {wanted}. See {submitted.kubeflow}",
        )
    elif not run:
        text = f"Kubeflow says {state}, but no step wrote to {os.environ['PACFLOW_STORE']}. Check the image, the"
        yield "store", False, f"{text} ConfigMap and the Secret, in the first step's log at {submitted.kubeflow}"
    if run:
        yield from _findings(run)
        if state in ENDS:
            is_closed = bool(run.ending())
            text = "closed the run" if is_closed else "did not close the run"
            yield "exit handler", is_closed, f"It {text}, and Kubeflow says {state}."
        if not run.ending():
            end_run(run, judge(run) if state in ENDS else stopped("It made no progress."))


def _findings(run: RunRecord) -> Iterator[Finding]:
    statuses = run.statuses()
    for step, status in statuses.items():
        if status.state != "skipped":
            passed = status.state in ("done", "reused")
            said = [f"{status.state} in {status.seconds:.0f} s.", *(status.notices if passed else [status.note])]
            yield step, passed, " ".join(said)
    if "train" in statuses and statuses["train"].state == "done":
        gpus = run.plan.settings.gpus
        yield "GPU", not statuses["train"].notices, f"It trained on {gpus}." if gpus else "The pipeline asks for none."
    if not run.has_plan():
        return
    try:
        with connected() as client:
            tracked = client.get_run(run.plan.tracked.run_id)
        yield "MLflow", tracked.info.status == "FINISHED", f"{shown_uri()} has the run, as {tracked.info.status}."
        version = version_if_any(NAME, found["number"]) if (found := run.registration.read_json_or(None)) else None
        is_there = bool(version and version.tags.get(RUN) == run.id)
        yield "registration", is_there, f"{version.uri} was made." if version else "No version was made."
    except RunError as error:
        yield "MLflow", False, explain(error)

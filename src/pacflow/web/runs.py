"""The list of runs, and each run's page."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import HTMLResponse

from pacflow.errors import UserError, without_credentials
from pacflow.launch.local import log_file
from pacflow.runs.record import TRAINING_STEPS, About, Ending, RunRecord, StepStatus
from pacflow.store.home import open_store
from pacflow.web.site import ThisSite, go_to

routes = APIRouter(prefix="/runs")
Job = Annotated[str, Path(pattern=r"^[\w-]{1,80}$")]
_PAGE = 25
_LOG_BYTES = 20_000
_STATES = {"FINISHED": "finished", "UNCHANGED": "no new data", "FAILED": "failed", "KILLED": "stopped"}
_CURVES = {
    "loss": "loss",
    "loss_labeled": "loss on labels",
    "accuracy_target": "turns told right",
    "pseudo_label_rate": "pseudo-label rate",
    "validation_accuracy": "validation accuracy",
}


class Seen(NamedTuple):
    id: str
    about: About
    state: str
    ending: Ending | None
    outcome: dict[str, Any]
    steps: dict[str, StepStatus]


class Curve(NamedTuple):
    title: str
    points: str  # for an SVG polyline in a box of 100 by 40
    last: float
    step: int


def _see(run: RunRecord, with_steps: bool = False) -> Seen:
    ending = run.ending()
    steps = run.statuses() if with_steps or not ending else {}
    state = _STATES[ending.status] if ending else "running" if steps else "queued"
    return Seen(run.id, run.about, state, ending, run.outcome.read_json_or({}) if ending else {}, steps)


def _find(job: str) -> RunRecord:
    if run := RunRecord.of_job(open_store(), job):
        return run
    raise HTTPException(404, f"There is no run {job}.")


@routes.get("")
def listing(site: ThisSite, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    folders = (open_store() / "runs").children()[::-1]
    with ThreadPoolExecutor(16) as pool:
        runs = list(pool.map(lambda folder: _see(RunRecord(folder.uri)), folders[(page - 1) * _PAGE : page * _PAGE]))
    return site.page("runs", runs=runs, page=page, has_older=len(folders) > page * _PAGE)


@routes.get("/{job}")
def one(site: ThisSite, job: Job) -> Response:
    if site.kubeflow and not RunRecord.of_job(open_store(), job):
        from pacflow.launch.submission import state_of

        return site.page("waiting", job=job, state=state_of(site.kubeflow, job))
    run = _find(job)
    seen = _see(run, with_steps=True)
    curves = [curve for step, status in seen.steps.items() for curve in _curves(run, step, status)]
    return site.page(
        "run", run=seen, curves=curves, log=_log(run), tracked=run.plan.tracked if run.has_plan() else None
    )


def _curves(run: RunRecord, step: str, status: StepStatus) -> list[Curve]:
    history = status.curve
    if status.result and step in TRAINING_STEPS:  # it is whole, unless gc has taken it
        history = (run.store / status.result / "result.json").read_json_or({}).get("history", history)
    curves = []
    for name, title in _CURVES.items():
        if len(points := [(point["step"], point[name]) for point in history if name in point]) > 1:
            values, (last_step, last) = [value for _, value in points], points[-1]
            low, high = min(0, *values), max(*values, 1e-9 if name.startswith("loss") else 1)
            width = max(last_step, status.total if status.state == "running" else 0)
            line = " ".join(f"{100 * x / width:.1f},{39 - 38 * (y - low) / (high - low):.1f}" for x, y in points)
            curves.append(Curve(f"{step}: {title}", line, last, int(last_step)))
    return curves


def _log(run: RunRecord) -> str:
    if not log_file(run).exists():
        return ""
    with log_file(run).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES))
        return without_credentials(re.sub(r"\x1b\[[\d;]*m", "", file.read().decode(errors="replace")))


@routes.get("/{job}/report")
def report(job: Job) -> Response:
    if not (file := _find(job).report).exists():
        raise HTTPException(404, "This run has no report.")
    policy = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return HTMLResponse(file.read(), headers={"Content-Security-Policy": policy})


@routes.post("/{job}/cancel")
def cancel(site: ThisSite, job: Job) -> Response:
    if not (run := _find(job)).ending():
        if not run.about.job:
            run.stop_request.write(b"")
        elif site.kubeflow:
            from pacflow.launch.submission import terminate

            terminate(site.kubeflow, run)
        else:
            raise UserError("This run is on Kubeflow. Cancel it there, or start the page with --host.")
    return go_to(f"/runs/{run.id}")


@routes.post("/{job}/again")
def again(site: ThisSite, job: Job) -> Response:
    run = _find(job)
    if run.about.kind not in ("run", "retrain"):
        raise UserError("A study is run again with 'pacflow study'.")
    return site.start(run.about.kind, run.request())

"""The list of runs, and each run's page."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, HTTPException, Path, Query, Response

from pacflow.api import runs
from pacflow.errors import UserError
from pacflow.runs.record import RunRecord, StepStatus
from pacflow.web.site import ThisSite, go_to, report_page

routes = APIRouter(prefix="/runs")
Job = Annotated[str, Path(pattern=r"^[\w-]{1,80}$")]
_PAGE = 25
_CURVES = {
    "loss": "loss",
    "loss_labeled": "loss on labels",
    "accuracy_target": "turns told right",
    "pseudo_label_rate": "pseudo-label rate",
    "validation_accuracy": "validation accuracy",
}


class Curve(NamedTuple):
    title: str
    points: str  # for an SVG polyline in a box of 100 by 40
    last: float
    step: int


def _find(job: str) -> RunRecord:
    if run := runs.find(job):
        return run
    raise HTTPException(404, f"There is no run {job}.")


@routes.get("")
def listing(site: ThisSite, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    found, has_older = runs.list_runs((page - 1) * _PAGE, _PAGE)
    return site.page("runs", runs=found, page=page, has_older=has_older)


@routes.get("/{job}")
def one(site: ThisSite, job: Job) -> Response:
    if site.kubeflow and not runs.find(job):
        from pacflow.api.cluster import state_of

        return site.page("waiting", job=job, state=state_of(site.kubeflow, job))
    run = _find(job)
    seen = runs.view(run)
    curves = [curve for step, status in seen.steps.items() for curve in _curves(run, step, status)]
    return site.page(
        "run",
        run=seen,
        curves=curves,
        candidates=runs.candidates(run),
        log=runs.end_of_log(run),
        tracked=run.plan.tracked if run.has_plan() else None,
    )


def _curves(run: RunRecord, step: str, status: StepStatus) -> list[Curve]:
    history = runs.curve(run, step, status)
    curves = []
    for name, title in _CURVES.items():
        if len(points := [(point["step"], point[name]) for point in history if name in point]) > 1:
            values, (last_step, last) = [value for _, value in points], points[-1]
            low, high = min(0, *values), max(*values, 1e-9 if name.startswith("loss") else 1)
            width = max(last_step, status.total if status.state == "running" else 0)
            line = " ".join(f"{100 * x / width:.1f},{39 - 38 * (y - low) / (high - low):.1f}" for x, y in points)
            curves.append(Curve(f"{step}: {title}", line, last, int(last_step)))
    return curves


@routes.get("/{job}/report")
def report(job: Job) -> Response:
    if not (file := _find(job).report).exists():
        raise HTTPException(404, "This run has no report.")
    return report_page(file.read())


@routes.post("/{job}/cancel")
def cancel(site: ThisSite, job: Job) -> Response:
    runs.stop(run := _find(job), site.kubeflow)
    return go_to(f"/runs/{run.id}")


@routes.post("/{job}/again")
def again(site: ThisSite, job: Job) -> Response:
    run = _find(job)
    if run.about.kind not in ("run", "retrain"):
        raise UserError("A study is run again from a terminal.")
    return site.start(run.about.kind, run.request())

"""Models and their versions."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Response

from pacflow.api import models
from pacflow.api.files import require_within
from pacflow.api.importing import import_model
from pacflow.api.saved_labels import saved_labels
from pacflow.api.text import HEADINGS, cells
from pacflow.errors import OutOfDate, UserError
from pacflow.progress import silent
from pacflow.web.charts import Chart, Mark, chart
from pacflow.web.site import Fields, Site, ThisSite, go_to

routes = APIRouter(prefix="/models")
VERSIONS = 10
_PICTURES = 24
Number = Annotated[int, Form()]


@routes.get("")
def listing(site: ThisSite) -> Response:
    return site.page("models", models=models.list_models(), values={}, error="")


@routes.post("")
def bring_in(site: ThisSite, form: Fields) -> Response:
    try:
        file, steps = (form.get(key) and require_within(site.files, form[key]) for key in ("file", "preprocessing"))
        classes = [line.strip() for line in form.get("classes", "").splitlines() if line.strip()]
        found = import_model(file or "", form.get("name", ""), form.get("backbone") or None, classes, steps or None)
    except UserError as error:
        return site.page("models", 400, models=models.list_models(), values=form, error=str(error))
    return model_page(
        site,
        form["name"],
        notice=f"It is imported. Its preprocessing must be what it was trained with. {found.preprocessing}",
    )


def model_page(site: Site, name: str, status: int = 200, scores: bool = False, **more: Any) -> Response:
    found = models.versions(name, VERSIONS, silent if scores else None, scores_one=True)
    champion = next((row for row in found.rows if row.version == found.champion), None)
    images, saved = found.images if champion else None, saved_labels(name)
    by_class = images.by_class(found.champion, saved.classes) if images else {}
    shown = {
        "rows": [(row, dict(zip(HEADINGS, cells(row), strict=True))) for row in reversed(found.rows)],
        "accuracy": _accuracy(found),
        "drift": chart(
            [Mark(e.version, e.drift, min(1, e.drift), max(1, e.drift)) for e in found.rows if e.drift], 0.5
        ),
        "by_class": {key: (sum(marks) / len(marks), len(marks)) for key, marks in by_class.items() if marks},
        "mistakes": images.mistakes(found.champion) if images else [],
    }
    values = {"notice": "", "problem": "", "prediction": {}, "pictures": _PICTURES} | more
    return site.page("model", status, name=name, found=found, champion=champion, saved=saved, **shown, **values)


def _accuracy(found: models.Versions) -> Chart | None:
    marks = []
    for row in found.rows:
        measured = row.accuracy, row.accuracy_low, row.accuracy_high
        values = (row.estimate, row.estimate_low, row.estimate_high) if row.accuracy is None else measured
        if values[0] is not None:
            kind = "estimated" if row.accuracy is None else "served" if row.version == found.champion else ""
            marks.append(Mark(row.version, values[0], values[1] or 0, values[2] or 0, kind))
    return chart(marks, 0.1)


@routes.get("/{name}")
def one(site: ThisSite, name: str, scores: bool = False) -> Response:
    return model_page(site, name, scores=scores)


@routes.get("/{name}/compare")
def compare(site: ThisSite, name: str, one: int, other: int, scores: bool = False) -> Response:
    found = models.versions(name, VERSIONS, silent if scores else None, scores_one=True)
    rows = {row.version: row for row in found.rows}
    if not {one, other} <= rows.keys():
        raise HTTPException(404, "Only the versions on the model's page can be compared.")
    columns = [(rows[number], dict(zip(HEADINGS, cells(rows[number]), strict=True))) for number in (one, other)]
    differences = found.images.differences(one, other) if found.images else []
    shown = {"one": one, "other": other, "columns": columns, "differences": differences, "pictures": 2 * _PICTURES}
    return site.page("compare", 200, name=name, found=found, **shown)


@routes.post("/{name}/promote")
def promote(site: ThisSite, name: str, version: Number, champion: Number) -> Response:
    try:
        models.promote(name, version, champion)
    except OutOfDate as error:
        return model_page(site, name, 409, problem=str(error))
    return go_to(f"/models/{name}")


@routes.post("/{name}/rollback")
def rollback(site: ThisSite, name: str, version: Number, champion: Number) -> Response:
    try:
        models.rollback(name, (champion, version))
    except OutOfDate as error:
        return model_page(site, name, 409, problem=str(error))
    return go_to(f"/models/{name}")


@routes.post("/{name}/retrain")
def retrain(site: ThisSite, name: str) -> Response:
    return site.start("retrain", {"name": name})

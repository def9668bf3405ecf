"""The labelling workspace."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from pacflow.api import label_queue, models
from pacflow.api.labeling import undo_batch
from pacflow.api.saved_labels import Edit, Edited, edit_labels, lacking_for_the_gate, mark_unusable, saved_labels
from pacflow.errors import OutOfDate, UserError
from pacflow.web.models import VERSIONS
from pacflow.web.site import Fields, Site, ThisSite, go_to
from pacflow.web.waiting import Watched

routes = APIRouter(prefix="/models/{name}/label")
Count = Annotated[int, Form(ge=0, le=1000)]


def outcome_in(request: Request) -> Edited | None:
    """What the save before this page did."""
    numbers = [request.query_params.get(name, "") for name in Edited._fields]
    return Edited(*map(int, numbers)) if all(map(str.isdecimal, numbers)) else None


def typed(form: dict[str, str], prefix: str) -> dict[str, str]:
    """The fields that are named after an image, by that image."""
    return {key.removeprefix(prefix): value for key, value in form.items() if key.startswith(prefix)}


def _page(site: Site, name: str, status: int = 200, **more: Any) -> Response:
    found, saved = models.versions(name, VERSIONS), saved_labels(name)
    trained = [row for row in found.rows if row.labels is not None and (row.accuracy or row.estimate)]
    shown = {
        "batch": label_queue.next_batch(name, saved),
        "lacking": lacking_for_the_gate(name, saved),
        "bought": trained[:1] + [row for row in trained[1:] if row.version == found.champion],
    }
    return site.page(
        "label", status, name=name, saved=saved, **shown, **{"edited": None, "problem": "", "form": {}} | more
    )


@routes.get("")
def page(site: ThisSite, name: str, request: Request) -> Response:
    return _page(site, name, edited=outcome_in(request))


@routes.post("/choose")
def choose(
    site: ThisSite, name: str, count: Count, holdout: Count, progress: Watched, folder: Annotated[str, Form()] = ""
) -> Response:
    try:
        label_queue.choose_images(name, site.files, count, holdout, folder.strip(), progress)
    except UserError as error:
        return _page(site, name, 400, problem=str(error))
    return go_to(f"/models/{name}/label")


@routes.post("/discard")
def discard(name: str) -> Response:
    label_queue.forget_queue(name)
    return go_to(f"/models/{name}/label")


@routes.post("")
def save(site: ThisSite, name: str, form: Fields) -> Response:
    labels, marks, paths = (typed(form, f"{part}:") for part in ("label", "mark", "path"))
    for path in paths.values():
        site.files.require(path)
    unusable = {image: path for image, path in paths.items() if marks.get(image) == "unusable"}
    edits = [
        Edit(image, path, "", labels[image])
        for image, path in paths.items()
        if labels.get(image) and image not in unusable
    ]
    try:
        edited = edit_labels(name, edits, list(typed(form, "class:").values()))
    except UserError as error:
        return _page(site, name, 400, problem=str(error), form=form)
    if unusable:
        mark_unusable(name, unusable)
    labeled = {edit.image for edit in edits} if not edited.unreadable else saved_labels(name).by_image.keys()
    label_queue.skip(name, paths.keys() - labeled - unusable.keys())
    return go_to(f"/models/{name}/label", **edited._asdict())


@routes.post("/undo")
def undo(name: str, batch: Annotated[int, Form()], back: Annotated[bool, Form()] = False) -> Response:
    if not any(each.origin == f"undoing of batch {batch}" for each in saved_labels(name).batches[-1:]):
        try:
            undo_batch(name, batch)
        except UserError as error:
            raise OutOfDate(str(error)) from None
    return go_to(f"/models/{name}/{'labels' if back else 'label'}")

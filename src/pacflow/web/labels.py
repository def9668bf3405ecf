"""Labelling the images that `suggest` chooses."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from pacflow.api.suggestions import choose_batch, open_batch, save_batch
from pacflow.web.site import Fields, ThisSite, go_to
from pacflow.web.waiting import Watched

routes = APIRouter(prefix="/models/{name}/label")
Count = Annotated[int, Form(ge=0, le=200)]


@routes.get("")
def page(site: ThisSite, name: str, saved: int | None = None) -> Response:
    images, classes = open_batch(name)
    return site.page("label", name=name, images=images, classes=classes, saved=saved)


@routes.post("/choose")
def choose(site: ThisSite, name: str, count: Count, holdout: Count, progress: Watched) -> Response:
    choose_batch(name, site.files, count, holdout, progress)
    return go_to(f"/models/{name}/label")


@routes.post("")
def save(site: ThisSite, name: str, form: Fields) -> Response:
    labels = {uri: label for uri, label in form.items() if label}  # each field is named by its image
    save_batch(name, site.files, labels)
    return go_to(f"/models/{name}/label", saved=len(labels))

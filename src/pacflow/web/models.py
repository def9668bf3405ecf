"""Models and their versions."""

import base64
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response, UploadFile

from pacflow.api import models
from pacflow.api.files import thumbnail
from pacflow.api.prediction import classify
from pacflow.api.text import HEADINGS, cells
from pacflow.standalone.decode import DecodeError
from pacflow.web.site import Site, ThisSite, go_to

routes = APIRouter(prefix="/models")
_VERSIONS = 10
_GUESSES = 5


@routes.get("")
def listing(site: ThisSite) -> Response:
    return site.page("models", models=models.list_models())


def _page(site: Site, name: str, status: int = 200, **prediction: Any) -> Response:
    found = models.versions(name, _VERSIONS)
    table = {
        "rows": [(row, cells(row)) for row in reversed(found.rows)],
        "headings": HEADINGS,
        "link": found.mlflow_path,
    }
    return site.page("model", status, name=name, earlier=models.earlier_champions(name), prediction=prediction, **table)


@routes.get("/{name}")
def one(site: ThisSite, name: str) -> Response:
    return _page(site, name)


@routes.post("/{name}/promote")
def promote(name: str, version: Annotated[int, Form()]) -> Response:
    models.promote(name, version)
    return go_to(f"/models/{name}")


@routes.post("/{name}/rollback")
def rollback(name: str) -> Response:
    models.rollback(name)
    return go_to(f"/models/{name}")


@routes.post("/{name}/retrain")
def retrain(site: ThisSite, name: str) -> Response:
    return site.start("retrain", {"name": name})


@routes.post("/{name}/predict")
def predict(site: ThisSite, name: str, image: UploadFile) -> Response:
    content = image.file.read()
    try:
        shown = base64.b64encode(thumbnail(content)).decode()
    except DecodeError as error:
        return _page(site, name, 400, error=f"{image.filename}: {error}.")
    return _page(site, name, image=shown, guesses=classify(name, content)[:_GUESSES])

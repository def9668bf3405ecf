"""Models and their versions."""

import base64
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response, UploadFile

from pacflow.cli.comparison import HEADINGS, cells
from pacflow.config.request import model_name
from pacflow.errors import UserError
from pacflow.evaluation.thumbnails import thumbnail_of_file
from pacflow.registry import champions
from pacflow.registry.history import comparison_path, history
from pacflow.registry.lookup import find_model
from pacflow.registry.versions import all_aliases
from pacflow.standalone.decode import DecodeError
from pacflow.store.home import open_store
from pacflow.web.site import Site, ThisSite, go_to

routes = APIRouter(prefix="/models")
_VERSIONS = 10
_GUESSES = 5


@routes.get("")
def listing(site: ThisSite) -> Response:
    return site.page("models", models=all_aliases())


def _page(site: Site, name: str, status: int = 200, **prediction: Any) -> Response:
    rows = history(name, _VERSIONS)
    table = {"rows": [(row, cells(row)) for row in reversed(rows)], "headings": HEADINGS, "link": comparison_path(rows)}
    return site.page(
        "model", status, name=name, earlier=champions.earlier_champions(name), prediction=prediction, **table
    )


@routes.get("/{name}")
def one(site: ThisSite, name: str) -> Response:
    return _page(site, name)


@routes.post("/{name}/promote")
def promote(name: str, version: Annotated[int, Form()]) -> Response:
    champions.promote(open_store(), name, version)
    return go_to(f"/models/{name}")


@routes.post("/{name}/rollback")
def rollback(name: str) -> Response:
    champions.rollback(open_store(), name)
    return go_to(f"/models/{name}")


@routes.post("/{name}/retrain")
def retrain(site: ThisSite, name: str) -> Response:
    return site.start("retrain", {"name": name})


@routes.post("/{name}/predict")
def predict(site: ThisSite, name: str, image: UploadFile) -> Response:
    content = image.file.read()
    try:
        shown = base64.b64encode(thumbnail_of_file(content)).decode()
    except DecodeError as error:
        return _page(site, name, 400, error=f"{image.filename}: {error}.")
    if not (version := champions.champion(model_name(name))):
        raise UserError(f"{name} has no champion. Promote a version.")
    probabilities = _served(version.uri, version.model_id).predict({"image": [content]})["probabilities"][0]
    return _page(site, name, image=shown, guesses=sorted(probabilities.items(), key=lambda item: -item[1])[:_GUESSES])


@lru_cache(maxsize=2)
def _served(uri: str, model_id: str) -> Any:
    """The id keeps apart two models that have had the same name and number."""
    from pacflow.standalone.serving import ServedModel

    return ServedModel(Path(find_model(uri).classifier_file.uri).parent)

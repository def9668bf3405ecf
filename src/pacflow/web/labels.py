"""Labelling the images that `suggest` chooses."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from pacflow.api.labeling import Suggestion, add_labels, suggest
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import Listed
from pacflow.data.snapshot import Snapshot
from pacflow.errors import UserError
from pacflow.registry.lookup import find_model
from pacflow.registry.versions import SNAPSHOT, newest_versions, require_model
from pacflow.store.home import open_store
from pacflow.web.site import Fields, ThisSite, go_to
from pacflow.web.waiting import Watched

routes = APIRouter(prefix="/models/{name}/label")
Count = Annotated[int, Form(ge=0, le=200)]


@routes.get("")
def page(site: ThisSite, name: str, saved: int | None = None) -> Response:
    require_model(name)
    folder = ModelFolder(open_store(), name)
    batch = folder.to_label.read_json_or({"classes": [], "images": []})
    images = [Suggestion(*image) for image in batch["images"]]
    return site.page("label", name=name, images=images, classes=batch["classes"], saved=saved)


@routes.post("/choose")
def choose(site: ThisSite, name: str, count: Count, holdout: Count, progress: Watched) -> Response:
    store, reference = open_store(), f"models:/{name}@champion"
    snapshots = [store / "results" / "prepare" / version.tags.get(SNAPSHOT, "") for version in newest_versions(name, 1)]
    uris = [entry.uri for snapshot in snapshots for entry in Snapshot.load(snapshot).of("unlabeled")]
    if not (listed := [Listed(uri, 0, "", 0.0, None) for uri in uris if site.files.allows(uri)]):
        raise UserError(f"The images of {name} lie outside the folders that the page may read (pacflow ui --data).")
    if not (images := suggest(reference, listed, count, holdout, progress)):
        raise UserError("There is nothing to label: no image was asked for, or each has a label already.")
    ModelFolder(store, name).to_label.write_json({"classes": find_model(reference).spec.classes, "images": images})
    return go_to(f"/models/{name}/label")


@routes.post("")
def save(site: ThisSite, name: str, form: Fields) -> Response:
    labels = {uri: label for uri, label in form.items() if label}  # each field is named by its image
    for uri in labels:
        site.files.require(uri)
    add_labels(name, labels)
    ModelFolder(open_store(), name).to_label.delete()
    return go_to(f"/models/{name}/label", saved=len(labels))

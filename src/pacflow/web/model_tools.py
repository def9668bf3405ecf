"""Using a model from its page: on an image, on a folder, or somewhere else."""

import base64
import tempfile
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Response, UploadFile

from pacflow.api import models
from pacflow.api.evaluation import evaluate
from pacflow.api.files import images_for, thumbnail
from pacflow.api.prediction import classify, predict_table
from pacflow.standalone.decode import DecodeError
from pacflow.web.models import Number, model_page
from pacflow.web.site import ThisSite, report_page
from pacflow.web.waiting import Watched

routes = APIRouter(prefix="/models/{name}")
_GUESSES = 5
Folder = Annotated[str, Form(min_length=1)]


@routes.post("/predict")
def predict(site: ThisSite, name: str, image: UploadFile) -> Response:
    content = image.file.read()
    try:
        shown = base64.b64encode(thumbnail(content)).decode()
    except DecodeError as error:
        return model_page(site, name, 400, prediction={"error": f"{image.filename}: {error}."})
    return model_page(site, name, prediction={"image": shown, "guesses": classify(name, content)[:_GUESSES]})


@routes.post("/evaluate")
def evaluate_on(
    site: ThisSite, name: str, folder: Folder, version: Number, champion: Number, progress: Watched
) -> Response:
    references = [f"models:/{name}/{number}" for number in dict.fromkeys(filter(None, (champion, version)))]
    with tempfile.TemporaryDirectory() as scratch:
        evaluate(references, [folder.strip()], report=f"{scratch}/page.html", progress=progress, files=site.files)
        return report_page(Path(scratch, "page.html").read_bytes())


@routes.post("/predictions")
def label_folder(site: ThisSite, name: str, folder: Folder, version: Number, progress: Watched) -> Response:
    listed = images_for([folder.strip()], "-", reference := f"models:/{name}/{version}", site.files)
    return _download(predict_table(reference, listed, 0, progress)[1], f"{name}-{version}-predictions.csv", "text/csv")


@routes.post("/export")
def export(name: str, version: Number, format: Annotated[models.Format, Form()]) -> Response:
    return _download(
        models.export_as_zip(f"models:/{name}/{version}", format), f"{name}-{version}-{format}.zip", "application/zip"
    )


def _download(content: bytes, name: str, kind: str) -> Response:
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    )

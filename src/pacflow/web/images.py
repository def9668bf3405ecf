"""What the pages show of the user's files."""

import posixpath

from fastapi import APIRouter, Response

from pacflow.api.files import read_picture, thumbnail
from pacflow.config.request import WEIGHTS_SUFFIXES
from pacflow.errors import UserError
from pacflow.standalone.decode import DecodeError
from pacflow.web.site import ThisSite

routes = APIRouter()
_SUGGESTIONS, _LARGE = 50, 1024
_INPUTS = ("/", ".csv", ".tsv", ".txt", ".zip", ".parquet", ".json", ".jsonl", ".xml", ".onnx", *WEIGHTS_SUFFIXES)


@routes.get("/thumbnail")
def show(site: ThisSite, uri: str, large: bool = False) -> Response:
    try:
        content = thumbnail(read_picture(site.files, uri), _LARGE if large else None)
    except DecodeError, FileNotFoundError, IsADirectoryError:
        raise UserError(f"{uri} is not a readable image.") from None
    return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})


@routes.get("/folders")
def folders(site: ThisSite, typed: str = "") -> list[str]:
    """The folders and label files that could complete what was typed."""
    parent, start = posixpath.split(typed)
    if not parent or not site.files.allows(parent):
        return [f"{root}/" for root in site.roots[:-1]]  # the last is the demo's
    names = (name for name in site.files.children(parent) if name.startswith(start))
    return [f"{parent}/{name}" for name in names if name.endswith(_INPUTS)][:_SUGGESTIONS]

"""Looking through a model's labels, and correcting them."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from pacflow.api.saved_labels import Edit, edit_labels, mark_unusable, saved_labels, suspects
from pacflow.errors import UserError
from pacflow.progress import silent
from pacflow.web.labels import outcome_in, typed
from pacflow.web.site import Fields, Site, ThisSite, go_to

routes = APIRouter(prefix="/models/{name}/labels")
_PAGE, _BATCHES = 48, 10


def _page(site: Site, name: str, of: str, page: int, audits: bool, status: int = 200, **more: Any) -> Response:
    saved = saved_labels(name)
    doubts, is_audited = suspects(name, saved, site.files, silent if audits else None)
    newest = [row for image, row in reversed(saved.by_image.items()) if image not in doubts]
    rows = saved.of_class([*map(saved.by_image.__getitem__, doubts), *newest], of)
    shown = rows[(page - 1) * _PAGE : page * _PAGE]
    values = {
        "rows": shown,
        "has_more": len(rows) > page * _PAGE,
        "histories": saved.histories([row.sha256 for row in shown]),
        "batches": saved.batches[: -_BATCHES - 1 : -1],
        "edited": None,
        "problem": "",
        "form": {},
    }
    about = {"name": name, "of": of, "page": page, "saved": saved, "doubts": doubts, "is_audited": is_audited}
    return site.page("labels", status, **about, **values | more)


@routes.get("")
def listing(
    site: ThisSite,
    name: str,
    request: Request,
    of: str = "",
    page: Annotated[int, Query(ge=1)] = 1,
    audit: bool = False,
) -> Response:
    return _page(site, name, of, page, audit, edited=outcome_in(request))


@routes.post("")
def save(site: ThisSite, name: str, form: Fields, of: str = "", page: Annotated[int, Query(ge=1)] = 1) -> Response:
    labels, before, rows = typed(form, "label:"), typed(form, "was:"), saved_labels(name).by_image
    changed = [image for image, was in before.items() if labels.get(image, was) != was]
    edits = [Edit(image, rows[image].path if image in rows else "", before[image], labels[image]) for image in changed]
    for edit in edits:
        if edit.image in rows and rows[edit.image].origin == "files":
            site.files.require(edit.path)
    try:
        edited = edit_labels(name, edits, list(typed(form, "class:").values()))
    except UserError as error:
        return _page(site, name, of, page, False, 400, problem=str(error), form=form)
    return go_to(f"/models/{name}/labels", of=of, page=page, **edited._asdict())


@routes.post("/usable")
def restore(name: str, form: Fields) -> Response:
    saved_labels(name)  # which refuses a name that there is not
    mark_unusable(name, {}, [form.get("image", "")])
    return go_to(f"/models/{name}/labels")

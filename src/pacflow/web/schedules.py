"""Schedules."""

from typing import Literal

from fastapi import APIRouter, Response

from pacflow.api import models
from pacflow.api.requests import build_schedule
from pacflow.api.schedules import describe, open_schedules
from pacflow.errors import UserError
from pacflow.web.site import Fields, Site, ThisSite, go_to

routes = APIRouter(prefix="/schedules")


def _page(site: Site, values: dict[str, str], error: str = "") -> Response:
    rows = describe(open_schedules(site.host, site.namespace))
    return site.page(
        "schedules", 400 if error else 200, rows=rows, names=list(models.list_models()), values=values, error=error
    )


@routes.get("")
def listing(site: ThisSite) -> Response:
    return _page(site, {"cron": "0 2 * * *"})


@routes.post("")
def create(site: ThisSite, form: Fields) -> Response:
    try:
        models.require(name := form.get("name", ""))
        open_schedules(site.host, site.namespace).put(
            build_schedule(form.get("cron", ""), site.confine({"name": name}))
        )
    except UserError as error:
        return _page(site, form, str(error))
    return go_to("/schedules")


@routes.post("/{name}/{action}")
def change(site: ThisSite, name: str, action: Literal["pause", "resume", "delete"]) -> Response:
    schedules = open_schedules(site.host, site.namespace)
    if action == "delete":
        schedules.delete(name)
    else:
        schedules.pause(name, action == "pause")
    return go_to("/schedules")

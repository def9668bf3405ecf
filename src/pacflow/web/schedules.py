"""Schedules."""

from typing import Literal

from fastapi import APIRouter, Response

from pacflow.api import models
from pacflow.api.requests import build_schedule
from pacflow.api.schedules import describe, open_schedules, set_time
from pacflow.errors import OutOfDate, UserError
from pacflow.web.site import Fields, Site, ThisSite, go_to, status_of

routes = APIRouter(prefix="/schedules")


def _page(site: Site, values: dict[str, str], error: UserError | None = None) -> Response:
    rows = describe(open_schedules(site.host, site.namespace))
    names = [name for name in models.list_models() if name not in {row.schedule.name for row in rows}]
    status = status_of(error) if error else 200
    return site.page("schedules", status, rows=rows, names=names, values=values, error=str(error or ""))


@routes.get("")
def listing(site: ThisSite) -> Response:
    return _page(site, {})


@routes.post("")
def set_schedule(site: ThisSite, form: Fields) -> Response:
    try:
        models.require(name := form.get("name", ""))
        schedule = build_schedule(form.get("cron", ""), site.confine({"name": name}))
        set_time(open_schedules(site.host, site.namespace), schedule, form.get("was", ""))
    except UserError as error:
        return _page(site, {} if isinstance(error, OutOfDate) else form, error)
    return go_to("/schedules")


@routes.post("/{name}/{action}")
def change(site: ThisSite, name: str, action: Literal["pause", "resume", "delete"], form: Fields) -> Response:
    schedules = open_schedules(site.host, site.namespace)
    if not (now := [each.cron for each in schedules.list() if each.name == name]):
        return (
            go_to("/schedules")
            if action == "delete"
            else _page(site, {}, OutOfDate(f"The schedule of {name} has been deleted."))
        )
    if form.get("was", now[0]) != now[0]:
        return _page(site, {}, OutOfDate(f"The schedule of {name} has been changed meanwhile, so nothing was done."))
    if action == "delete":
        schedules.delete(name)
    else:
        schedules.pause(name, action == "pause")
    return go_to("/schedules")

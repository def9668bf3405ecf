"""The form for a new run."""

import re
import shlex
from collections import defaultdict
from typing import Annotated, Literal, NamedTuple, get_args, get_origin

from fastapi import APIRouter, Query, Response

from pacflow.api import models, runs
from pacflow.api.checking import DataCheck, check_data, require_hardware
from pacflow.api.demo import demo_options
from pacflow.api.requests import build_request
from pacflow.config.request import SettingsDict, as_assignments, fields
from pacflow.errors import UserError
from pacflow.web.site import Fields, Site, ThisSite
from pacflow.web.waiting import Watched

routes = APIRouter()
_OPTIONS = {
    **{f"data.{name}": f"--{name}" for name in ("source", "labeled", "unlabeled", "test")},
    **{"name": "--name", "preset": "--preset", "start.model": "--from"},
}


class Setting(NamedTuple):
    key: str
    description: str
    choices: tuple[str, ...]


def _advanced() -> dict[str, list[Setting]]:
    sections = defaultdict(list)
    for key, field in fields():
        if key not in (*_OPTIONS, "start.keep_architecture", "data.confined_to"):
            kind = field.annotation
            choices = get_args(kind) if get_origin(kind) is Literal else ("true", "false") if kind is bool else ()
            sections[key.rpartition(".")[0] or "general"].append(Setting(key, field.description or "", choices))
    return dict(sections)


_ADVANCED = _advanced()
_KEYS = [*_OPTIONS, "start.keep_architecture", *(setting.key for section in _ADVANCED.values() for setting in section)]


def command_line(request: SettingsDict, program: str) -> str:
    words = ["pacflow", program]
    for assignment in as_assignments(request):
        key, _, value = assignment.partition("=")
        words += [_OPTIONS[key], value] if key in _OPTIONS and not value.startswith("[") else ["--set", assignment]
    return shlex.join(words)


def _by_field(messages: list[str]) -> dict[str, list[str]]:
    """A message begins with the setting or the option that it is about. Those that do not go under ''."""
    placed = defaultdict(list)
    for message in messages:
        first = re.split(r"[ :]", message)[0]
        first = f"data.{first[2:]}" if first.startswith("--") else first.lower()
        key = first if first in _KEYS else re.sub(r"\.\d+$", "", first)
        placed[key if key in _KEYS else ""].append(message)
    return dict(placed)


def _form(
    site: Site, values: dict[str, str], problems: list[str], check: DataCheck | None = None, command: str = ""
) -> Response:
    shown = {
        "values": values,
        "errors": _by_field(problems),
        "names": list(models.list_models()),
        "advanced": _ADVANCED,
        "check": check,
        "command": command,
    }
    return site.page("new_run", 400 if problems else 200, **shown)


@routes.get("/")
def empty(site: ThisSite, again: Annotated[str, Query(pattern=r"^[\w-]{0,80}$")] = "", adapt: str = "") -> Response:
    """Filled in as the run `again` was, or to adapt a model."""
    if again and (run := runs.find(again)):
        return _form(site, dict(each.partition("=")[::2] for each in as_assignments(runs.whole_request(run))), [])
    return _form(site, {"name": adapt, "start.model": adapt, "start.keep_architecture": "true"} if adapt else {}, [])


@routes.post("/")
def submitted(site: ThisSite, form: Fields, progress: Watched) -> Response:
    values = {key: form[key] for key in _KEYS if form.get(key)}
    try:
        request = build_request(None, {}, [f"{key}={value}" for key, value in values.items()])
        if not site.kubeflow:
            require_hardware(request)
        check = check_data(site.confine(request), progress, reads_images=form.get("action") != "start")
        if form.get("action") == "start" and not check.problems:
            return site.start("run", request)
    except UserError as error:
        return _form(site, values, str(error).splitlines())
    return _form(site, values, check.problems, check, command_line(request, "submit" if site.kubeflow else "run"))


@routes.post("/demo")
def demo(site: ThisSite) -> Response:
    return site.start("run", build_request(None, demo_options(shared=bool(site.kubeflow)), []))

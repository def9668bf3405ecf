"""From a command's arguments, or a form's fields, to a request."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pacflow.config.auto import Sizes, left_open
from pacflow.config.presets import resolve
from pacflow.config.request import (
    SettingsDict,
    fields,
    flatten,
    is_location,
    nest,
    overlay,
    parse_assignments,
    read_config,
    read_settings,
    validate,
    validate_partly,
    with_locations,
    without,
)
from pacflow.config.settings import LOCATIONS
from pacflow.config.study import Study
from pacflow.errors import UserError
from pacflow.models.starting import gpus_here
from pacflow.store.files import absolute, is_remote

if TYPE_CHECKING:
    from pacflow.scheduling.schedules import Schedule


def build_request(config: Path | None, options: dict[str, Any], assignments: list[str]) -> SettingsDict:
    saved = _anchored(read_config(config), config.parent) if config else {}
    return overlay(saved, _anchored(overlay(nest(options), parse_assignments(assignments)), Path()))


def check_request(kind: str, request: SettingsDict) -> None:
    if kind == "study":
        Study.parse(request).cells()
    else:
        (validate_partly if kind == "retrain" else validate)(request)


def default_settings(preset: str) -> list[tuple[str, str, str]]:
    """Each key, with its value and its description. A star marks the values that follow the images."""
    request = {"preset": preset, "data": {"source": "any", "target": "any"}}
    usual, other = (resolve(request, sizes, gpus_here())[0] for sizes in (Sizes(2000, 1000, 10), Sizes(50_000, 20, 2)))
    values, others = (dict(flatten(without(each.model_dump(), *LOCATIONS))) for each in (usual, other))
    starred = {key for key in values if values[key] != others[key]} | set(left_open(usual, request))

    def shown(key: str, default: Any) -> str:
        value = values.get(key, default)
        return (
            "" if value is None else f"{value if isinstance(value, str) else json.dumps(value)}{'*' * (key in starred)}"
        )

    return [(key, shown(key, field.default), field.description or "") for key, field in fields()]


def build_study(file: Path, only: list[str], assignments: list[str]) -> SettingsDict:
    tree = {key: value for key, value in read_settings(file).items() if value is not None}
    chosen = {axis: values.split(",") for axis, _, values in (text.partition("=") for text in only)}
    study = Study.parse({"name": file.stem} | tree | {"only": chosen})
    grid: dict[str, Any] = dict(study.grid)
    for axis, values in study.grid.items():
        if isinstance(values, dict):
            grid[axis] = {label: _anchored(settings or {}, file.parent) for label, settings in values.items()}
        elif any(is_location(axis, value) for value in values):
            grid[axis] = {value: _anchored({axis: value}, file.parent) for value in values}
    anchored = {"settings": _anchored(study.settings, file.parent), "grid": grid}
    return study.model_dump() | anchored | {"overrides": build_request(None, {}, assignments)}


def build_schedule(cron: str, request: SettingsDict) -> Schedule:
    from pacflow.scheduling.cron import checked
    from pacflow.scheduling.schedules import Schedule

    validate_partly(request)
    return Schedule(request.get("name", "pacflow"), checked(cron), request)


def read_schedules(file: Path) -> list[Schedule]:
    """Under each model's name, its `cron` line and any settings."""
    schedules, wanted = [], read_settings(file)
    if not file.read_bytes().strip():  # as a failed export leaves it
        raise UserError(f"{file} is empty. To remove every schedule, write {{}} in it.")
    for name, settings in wanted.items():
        if not isinstance(settings, dict) or not isinstance(settings.get("cron"), str):
            raise UserError(f'{file}: {name} needs a line such as cron: "0 2 * * *".')
        schedules.append(build_schedule(settings.pop("cron"), _anchored(settings | {"name": name}, file.parent)))
    return schedules


def _anchored(tree: SettingsDict, folder: Path) -> SettingsDict:
    """Paths start from where they were written: the config file's folder, or the current one."""

    def anchor(key: str, path: str) -> str:
        if not path.strip():  # an unset shell variable would otherwise mean the current folder
            raise UserError(f"{key} is empty. Give a path, or leave it out.")
        return absolute(path if is_remote(path) or path.startswith("~") else str(folder / path))

    return with_locations(tree, anchor)

"""From a command's arguments to a request."""

from pathlib import Path
from typing import Any

from pacflow.config.request import Tree, flatten, nest, overlay, parse_assignments, read_config
from pacflow.config.settings import INPUTS
from pacflow.data.files import absolute, is_remote
from pacflow.errors import UserError
from pacflow.models.origin import WEIGHTS_SUFFIXES

_LOCATIONS = {f"data.{name}" for name in (*INPUTS, "root")}


def build_request(config: Path | None, options: dict[str, Any], assignments: list[str]) -> Tree:
    saved = _anchored(read_config(config), config.parent) if config else {}
    return overlay(saved, _anchored(overlay(nest(options), parse_assignments(assignments)), Path()))


def _anchored(tree: Tree, folder: Path) -> Tree:
    """Paths start from where they were written: the config file's folder, or the current one."""
    values = dict(flatten(tree))
    for key, value in values.items():
        if isinstance(value, str) and _is_location(key, value):
            if not value.strip():  # an unset shell variable would otherwise mean the current folder
                raise UserError(f"{key} is empty. Give a path, or leave it out.")
            values[key] = absolute(value if is_remote(value) else str(folder / Path(value).expanduser()))
    return nest(values)


def _is_location(key: str, value: str) -> bool:
    if key == "model.weights":
        return value not in ("pretrained", "random")
    return key in _LOCATIONS or (key == "model.backbone" and value.endswith(WEIGHTS_SUFFIXES))

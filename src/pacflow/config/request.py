"""What the user asked for: a config file, overlaid by options, overlaid by `--set`."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from pacflow.config.schema import full_settings_class, settings_class
from pacflow.config.settings import LOCATIONS, NAME, Settings, each_of
from pacflow.config.text import as_text
from pacflow.errors import UserError

SettingsDict = dict[str, Any]
WEIGHTS_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt")
_SELDOM_MEANT = ("network", "start", "vat")
_CLASS_MAP = "data.class_map"
_NAME_RULE = "use letters, digits, spaces and . _ + -"


class _TextLoader(yaml.BaseLoader):
    """Leaves values as text for pydantic to read: YAML would take `1e-3` for text, `no` for false and `010` for 8."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _parse(text: str, what: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{what}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{what}: not valid YAML: {str(error).splitlines()[0]}.") from None


def parse_settings(text: str, what: str) -> SettingsDict:
    tree = _parse(text, what) or {}
    if not isinstance(tree, dict):
        raise UserError(f"{what} must hold settings, one 'key: value' a line.")
    return tree


def read_settings(path: Path) -> SettingsDict:
    try:
        return parse_settings(as_text(path.read_bytes(), str(path)), str(path))
    except OSError as error:
        raise UserError(f"The file {path} cannot be read: {error.strerror}.") from None


def read_config(path: Path) -> SettingsDict:
    values = dict(flatten(read_settings(path)))
    if pairs := [key for key in values if key.startswith(f"{_CLASS_MAP}.")]:  # as a mapping, whose keys are no settings
        values[_CLASS_MAP] = [f"{key.removeprefix(f'{_CLASS_MAP}.')}={values.pop(key) or ''}" for key in pairs]
    return nest(values)


def parse_assignments(assignments: Iterable[str]) -> SettingsDict:
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment}: write KEY=VALUE, such as train.steps=500.")
        values[key.strip()] = _parse(value, f"--set {key}") if value.lstrip().startswith("[") else value
    return nest(values)


def as_assignments(tree: SettingsDict) -> list[str]:
    """What `parse_assignments` reads back."""
    return [
        f"{key}={json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value}"
        for key, value in flatten(tree)
    ]


def without(tree: SettingsDict, *unwanted: str) -> SettingsDict:
    """Each is a dotted key, or a whole section."""
    return nest({key: value for key, value in flatten(tree) if not {key, key.partition(".")[0]} & set(unwanted)})


def only(tree: SettingsDict, *sections: str) -> SettingsDict:
    return {section: tree[section] for section in sections if section in tree}


def with_locations(tree: SettingsDict, change: Callable[[str, str], str]) -> SettingsDict:
    """`change` is given the key and each path of every setting that names files."""
    values = dict(flatten(tree))
    for key, value in values.items():
        changed = [change(key, each) if is_location(key, each) else each for each in each_of(value)]
        values[key] = changed if isinstance(value, list) else changed[0]
    return nest(values)


def is_location(key: str, value: object) -> bool:
    if not isinstance(value, str):
        return False
    if key == "start.model":
        return "/" in value and not value.startswith("models:/")
    if key == "model.weights":
        return value not in ("pretrained", "random")
    return key in LOCATIONS or (key == "model.backbone" and value.endswith(WEIGHTS_SUFFIXES))


def model_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise UserError(f"name cannot be {name!r}: {_NAME_RULE}.")
    return name


def nest(values: dict[str, Any]) -> SettingsDict:
    """Dotted keys -> a tree. None means not given."""
    tree: SettingsDict = {}
    for key, value in values.items():
        if value is not None:
            for part in reversed(str(key).split(".")):
                value = {part: value}
            tree = overlay(tree, value)
    return tree


def flatten(tree: SettingsDict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def overlay(under: SettingsDict, *overs: SettingsDict) -> SettingsDict:
    merged = dict(under)
    for over in overs:
        for key, value in over.items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = overlay(merged[key], value) if both else value
    return merged


def validate_partly(tree: SettingsDict) -> None:
    """For a request whose inputs will be filled in later."""
    given = set(tree["data"]) if isinstance(tree.get("data"), dict) else set()
    stand_in = {"source": "later", "unlabeled" if given & {"labeled", "unlabeled"} else "target": "later"}
    validate(overlay({"data": {} if "dataset" in given else stand_in, "start": {"model": "later"}}, tree))


def validate(tree: SettingsDict) -> Settings:
    kind = settings_class(tree)
    known = {key for key, _ in fields(kind)}
    if unknown := [key for key, _ in flatten(tree) if key not in known]:
        raise UserError(f"Unknown setting {unknown[0]}. {_hint(unknown[0])}")
    return parse_section(kind, overlay({"data": {}}, tree))


def _hint(key: str) -> str:
    """A setting is often put in the wrong section, or in none."""
    known = [name for name, _ in fields()]
    similar = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    usual = Settings.model_fields.keys() - _SELDOM_MEANT
    similar = [name for name in similar if name.partition(".")[0] in usual] or similar
    similar = difflib.get_close_matches(key, similar or known, n=1, cutoff=0 if similar else 0.6)
    return f"Did you mean {similar[0]}?" if similar else "'pacflow settings' lists them all."


def parse_section[Parsed: BaseModel](section: type[Parsed], tree: SettingsDict) -> Parsed:
    try:
        return section.model_validate(tree)
    except ValidationError as error:
        raise UserError("\n".join(map(_explain, error.errors()))) from None


def fields(section: type[BaseModel] | None = None, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting, by its dotted key."""
    for name, field in (section or full_settings_class()).model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from fields(field.annotation, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", field


def _explain(error: Any) -> str:
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
        return f"{message[0].upper()}{message[1:]}."
    key = ".".join(map(str, error["loc"]))
    if error["type"] in ("missing", "extra_forbidden"):
        return f"{key} is {'missing' if error['type'] == 'missing' else 'not a known key'}."
    problem = _NAME_RULE if error["type"] == "string_pattern_mismatch" else error["msg"]
    return f"{key} cannot be {error['input']!r}: {problem[0].lower()}{problem[1:]}."

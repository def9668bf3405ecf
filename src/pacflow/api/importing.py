"""Bringing in the model that a user already has."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pacflow.config.request import model_name
from pacflow.config.text import as_text
from pacflow.data.classes import class_key, spellings
from pacflow.errors import UserError
from pacflow.runs.registering import register_without_run
from pacflow.standalone.spec import ONNX
from pacflow.store.files import absolute, is_remote
from pacflow.store.home import open_path


@dataclass(frozen=True)
class Imported:
    model_uri: str
    champion: bool
    backbone: str
    classes: list[str]
    preprocessing: str  # in words, with where it came from


def import_model(
    file: str | Path,
    name: str,
    backbone: str | None = None,
    classes: str | Path | list[str] | None = None,
    preprocessing: str | Path | None = None,
    trust: bool = False,
) -> Imported:
    """Register a classifier as it is. `trust` allows a file that runs code when it is loaded."""
    model_name(name)
    names = _read_classes(classes) if isinstance(classes, str | Path) else classes

    from pacflow.models.checkpoints import read_checkpoint, read_json
    from pacflow.models.own_model import preprocessing_for, store_own_model
    from pacflow.registry.foreign import is_mlflow_model, read_mlflow_model

    if is_mlflow_model(location := str(file)):
        checkpoint = read_mlflow_model(location, trust)
    else:
        checkpoint = read_checkpoint(
            str(open_path(location).fetch()) if is_remote(location) else absolute(location), trust
        )
    is_known = checkpoint.config or checkpoint.architecture == ONNX  # then --backbone only gives the preprocessing
    architecture, checkpoint.classes = backbone or checkpoint.architecture, names or _told_apart(checkpoint.classes)
    checkpoint.architecture = checkpoint.architecture if is_known else architecture
    if not architecture:
        raise UserError(f"{file} does not say which network it is. Add --backbone, such as resnet18.")
    if checkpoint.classes and len(spellings(checkpoint.classes)) < len(checkpoint.classes):
        raise UserError("The list of classes has one name twice. Give each output a name of its own.")
    given = read_json(Path(absolute(str(preprocessing)))) if preprocessing else {}
    if preprocessing and not given.keys() & {"input_size", "mean", "std", "crop_pct", "crop_mode", "interpolation"}:
        raise UserError(f"{preprocessing} is no data config of timm's, which has input_size, mean, std and crop_pct.")
    steps = preprocessing_for(architecture, checkpoint.preprocessing | given)
    origin = preprocessing or (file if "mean" in checkpoint.preprocessing else f"timm's defaults for {architecture}")
    with tempfile.TemporaryDirectory() as scratch:
        model = store_own_model(open_path(scratch), open_path(scratch), str(file), checkpoint, steps)
        version, is_champion = register_without_run(name, model, "imported", {"file": str(file)})
    words = f"From {origin}: {steps.in_words()}."
    return Imported(version.uri, is_champion, model.spec.backbone.architecture, model.spec.classes, words)


def _told_apart(classes: list[str] | None) -> list[str] | None:
    """A model's own list may use a name twice, as ImageNet's does for the crane that flies and the one that lifts."""
    counts = Counter(map(class_key, classes or ()))
    return classes and [f"{name} ({k})" if counts[class_key(name)] > 1 else name for k, name in enumerate(classes)]


def _read_classes(path: str | Path) -> list[str]:
    try:
        names = [line.strip() for line in as_text(open_path(str(path)).read(), str(path)).strip().splitlines()]
    except OSError as error:
        raise UserError(f"The file {path} cannot be read: {error.strerror}.") from None
    if not (names := list(filter(None, names))):
        raise UserError(f"{path} is empty. Write one class a line, in the order of the model's outputs.")
    return names

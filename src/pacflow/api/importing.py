"""Bringing in the model that a user already has."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from pacflow.config.request import model_name
from pacflow.config.text import as_text
from pacflow.data.classes import spellings
from pacflow.data.ledger import ModelFolder
from pacflow.errors import UserError
from pacflow.models.stored import StoredModel
from pacflow.registry import champions, versions
from pacflow.runs.pairing import remember, require_pairing
from pacflow.store.files import absolute, is_remote
from pacflow.store.home import open_path, open_store
from pacflow.store.path import content_key
from pacflow.tracking.runs import TrackedRun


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
    names = _read_classes(Path(classes).expanduser()) if isinstance(classes, str | Path) else classes

    from pacflow.models.checkpoints import read_checkpoint, read_json
    from pacflow.models.own_model import preprocessing_for, store_own_model
    from pacflow.registry.foreign import is_mlflow_model, read_mlflow_model

    if is_mlflow_model(location := str(file)):
        checkpoint = read_mlflow_model(location, trust)
    else:
        checkpoint = read_checkpoint(
            str(open_path(location).fetch()) if is_remote(location) else absolute(location), trust
        )
    checkpoint.architecture, checkpoint.classes = backbone or checkpoint.architecture, names or checkpoint.classes
    if not checkpoint.architecture:
        raise UserError(f"{file} does not say which network it is. Add --backbone, such as resnet18.")
    if checkpoint.classes and len(spellings(checkpoint.classes)) < len(checkpoint.classes):
        raise UserError("The list of classes has one name twice. Give each output a name of its own.")
    given = read_json(Path(preprocessing).expanduser()) if preprocessing else {}
    if preprocessing and not given.keys() & {"input_size", "mean", "std", "crop_pct", "crop_mode", "interpolation"}:
        raise UserError(f"{preprocessing} is no data config of timm's, which has input_size, mean, std and crop_pct.")
    steps = preprocessing_for(checkpoint.architecture, checkpoint.preprocessing | given)
    origin = preprocessing or (file if checkpoint.preprocessing else f"timm's defaults for {checkpoint.architecture}")
    with tempfile.TemporaryDirectory() as scratch:
        model = store_own_model(open_path(scratch), open_path(scratch), str(file), checkpoint, steps)
        version, is_champion = _register(name, model, str(file))
    words = f"From {origin}: {steps.in_words()}."
    return Imported(version.uri, is_champion, model.spec.backbone.architecture, model.spec.classes, words)


def _read_classes(path: Path) -> list[str]:
    try:
        names = [line.strip() for line in as_text(path.read_bytes(), str(path)).strip().splitlines()]
    except OSError as error:
        raise UserError(f"The file {path} cannot be read: {error.strerror}.") from None
    if not (names := list(filter(None, names))):
        raise UserError(f"{path} is empty. Write one class a line, in the order of the model's outputs.")
    return names


def _register(name: str, model: StoredModel, file: str) -> tuple[versions.Version, bool]:
    store, spec = open_store(), model.spec
    require_pairing(store, name)
    tags = {"method": "imported", "backbone": spec.backbone.architecture}
    tracked = TrackedRun.open(name, f"{name} import", tags | {"file": file}, {})
    key = content_key(spec.to_json().decode(), model.classifier_file.read().hex())
    with ModelFolder(store, name).editing():  # so the store knows the name before MLflow does
        remember(store, tracked)
    with champions.champion_lock(store, name):
        (version, _), champion = versions.register(tracked, name, model, key, tags), champions.champion(name)
        if champion is None:
            version.tag({versions.DECISION: "first", versions.REASON: "It was imported."})
            champions.set_champion(version)
        elif champion.number != version.number:
            version.tag({versions.DECISION: "waiting", versions.REASON: "It was imported beside a champion."})
            champions.keep_as_challenger(version)
    tracked.close("FINISHED")
    return version, champion is None or champion.number == version.number

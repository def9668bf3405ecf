"""From what a user calls a model to its files."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from pacflow.errors import UserError
from pacflow.models.stored import StoredModel
from pacflow.registry.versions import (
    CHAMPION,
    MODEL_FOLDER,
    Version,
    aliases,
    find_version,
    is_ours,
    newest_versions,
    no_such_model,
)
from pacflow.standalone.spec import BACKBONE_FILE, CLASSIFIER_FILE, SPEC_FILE, ModelSpec
from pacflow.store.home import downloads, open_path
from pacflow.store.path import content_key
from pacflow.tracking.connection import connected, embedded_path, embedded_registry, is_unused, shown_uri

_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def find_model(reference: str) -> StoredModel:
    """`reference` is a model's folder, a `models:/` URI, or a registered name, which means its champion."""
    if model := _open(Path(reference)):
        return model
    if "/" in reference and not reference.startswith("models:/"):
        raise UserError(f"{reference} is not a model's folder: it has no {SPEC_FILE}.")
    uri = reference if "/" in reference else f"models:/{reference}@{CHAMPION}"
    if model := _open(_in_the_home(uri) or _fetch(uri)):
        return model
    raise UserError(f"{reference} is an MLflow model, but not one that pacflow made.")


def registered_name(reference: str) -> str | None:
    """The name that a reference belongs to. A folder has none."""
    if reference.startswith("models:/"):
        return reference.removeprefix("models:/").partition("/")[0].partition("@")[0]
    return None if "/" in reference or _open(Path(reference)) else reference


def registered_version(reference: str) -> Version | None:
    if not (name := registered_name(reference)) or not is_ours(name):
        return None
    which = reference.removeprefix("models:/").removeprefix(name)[1:] or CHAMPION
    if which.lower() == "latest":
        return newest_versions(name, 1)[0]
    return find_version(name, int(which) if which.isdecimal() else aliases(name)[which])


def _open(folder: Path) -> StoredModel | None:
    for place in (open_path(str(path)) for path in (folder, folder / MODEL_FOLDER)):
        if (place / SPEC_FILE).exists():
            spec = ModelSpec.from_json((place / SPEC_FILE).read())
            return StoredModel(spec, place / CLASSIFIER_FILE, place / BACKBONE_FILE)
    return None


def _in_the_home(uri: str) -> Path | None:
    """Spares loading MLflow, for the usual kinds of reference."""
    if not (embedded := embedded_registry()) or not (parts := re.fullmatch(r"models:/([^/@]+)(?:@(\w+)|/(\d+))", uri)):
        return None
    name, alias, number = parts.groups()
    model = embedded.get_registered_model(name)
    version = model and embedded.get_model_version(name, number or model.aliases.get(alias))
    return embedded_path(version.storage_location or "") if version else None


def _fetch(uri: str) -> Path:
    missing = no_such_model(uri)
    if is_unused():
        raise missing
    with connected():
        from mlflow.artifacts import download_artifacts
        from mlflow.exceptions import MlflowException
        from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository

        try:
            source = ModelsArtifactRepository.get_underlying_uri(uri)
        except MlflowException as error:
            if error.error_code in _NOT_FOUND or "Not a proper" in error.message:
                raise missing from error
            raise
        if path := embedded_path(source):
            return path
        folder = downloads() / content_key(shown_uri(), source)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                downloaded = Path(download_artifacts(source, dst_path=f"{scratch}/model"))
                with suppress(OSError):  # another process was first
                    downloaded.rename(folder)
        os.utime(folder)  # cleaning up spares what is in use
        return folder

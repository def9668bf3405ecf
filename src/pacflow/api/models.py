"""Registered models: their versions, which of them is served, and taking one elsewhere."""

import io
import json
import tempfile
import threading
import zipfile
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from pacflow.api.same_images import SameImages, same_images
from pacflow.config.request import SettingsDict, flatten, overlay, validate, without
from pacflow.config.settings import POLICY
from pacflow.data.ledger import ModelFolder
from pacflow.data.snapshot import sample_entries
from pacflow.data.tables import as_csv
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry import champions
from pacflow.registry.history import Row, comparison_path, history
from pacflow.registry.lookup import find_model, registered_name
from pacflow.registry.versions import all_aliases, require_model
from pacflow.runs.pairing import require_own_model
from pacflow.store.home import open_store, store_or_scratch
from pacflow.store.path import StorePath

Format = Literal["safetensors", "torch", "onnx"]
_INT8_IMAGES = 364


@dataclass(frozen=True)
class Exported:
    folder: Path
    int8: dict[str, Any] | None  # the layers that were quantised, and the agreement with the float model


@dataclass(frozen=True)
class Versions:
    rows: list[Row]  # the oldest first
    mlflow_path: str  # of the same comparison, below the address of MLflow's pages
    champion: int
    earlier_champions: list[int]
    images: SameImages | None  # None until they have been scored

    def as_csv(self) -> bytes:
        return as_csv([[field.name for field in fields(Row)], *map(astuple, self.rows)])


def list_models() -> dict[str, dict[str, int]]:
    """Each name's aliases, with their versions."""
    return all_aliases()


def require(name: str) -> None:
    require_model(name)


def versions(name: str, count: int, scoring: Progress | None = None, scores_one: bool = False) -> Versions:
    """The newest, and any older one that has an alias. With `scoring`, their accuracies are on the same images.

    A lone version needs no such scores, unless `scores_one`.
    """
    found = history(name, count)
    images = same_images(name, found.versions, scoring if scores_one or len(found.rows) > 1 else None)
    rows = images.rescored(found.rows) if images else found.rows
    return Versions(rows, comparison_path(rows), found.champion, found.earlier_champions, images)


def promote(name: str, version: int, replacing: int | None = None) -> str:
    """With `replacing`, only if that version is still the champion."""
    return champions.promote(_own_store(name), name, version, replacing)


def rollback(name: str, expected: tuple[int, int] | None = None) -> str:
    """With `expected`, only if those versions are still the champion and the one before it."""
    return champions.rollback(_own_store(name), name, expected)


def policy(name: str, changes: SettingsDict) -> SettingsDict:
    """Every setting of the gate and of retraining, after any changes."""
    require_model(name)
    model = ModelFolder(open_store(), name)
    if others := [key for key, _ in flatten(without(changes, *POLICY))]:
        raise UserError(f"{others[0]} is no part of a name's policy, which has the sections {' and '.join(POLICY)}.")
    settings = validate(overlay(model.policy(), changes, {"data": {"target": "unused"}}))
    if changes:
        require_own_model(name)
        model.change_policy(changes)
    return settings.model_dump(include=set(POLICY))


def _own_store(name: str) -> StorePath:
    require_own_model(name)
    return open_store()


def export(
    reference: str,
    folder: str | Path | None = None,
    format: Format = "safetensors",
    int8: bool = False,
    images: list[str] | None = None,
) -> Exported:
    from pacflow.api.target_images import target_images
    from pacflow.data.shards import Decoding, pixel_shards
    from pacflow.models.export import INT8_FILE, export, require_exportable

    if (int8 and format != "onnx") or (images and not int8):
        raise UserError("--int8 needs --format onnx, and --images serve only to calibrate it.")
    folder, pixels = Path(folder or f"{registered_name(reference) or Path(reference).name}-export"), None
    require_exportable(model := find_model(reference), folder, format)
    if int8:
        with store_or_scratch() as store:
            entries = target_images(
                store, reference, images or [], [decoding := Decoding.of(model.spec.backbone)], silent
            )
            sample = sample_entries([entry for entry in entries if entry.domain == "target"], _INT8_IMAGES)
            pixels = pixel_shards(store, decoding).take([entry.image for entry in sample])
    export(model, folder, format, pixels)
    return Exported(folder, json.loads((folder / INT8_FILE).read_bytes()) if int8 else None)


def export_as_zip(reference: str, format: Format) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        folder = export(reference, Path(scratch, "model"), format).folder
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
            for path in sorted(folder.iterdir()):
                file.write(path, path.name)
    return archive.getvalue()


def serve(name: str, bind: str, port: int, every: float) -> None:
    """Until stopped. It looks which version is the champion once in `every` seconds."""
    import uvicorn

    from pacflow.registry.following import ChampionModel
    from pacflow.registry.scoring import scoring_app

    served_model = ChampionModel(name)
    threading.Thread(target=served_model.follow, args=(every, threading.Event()), daemon=True).start()
    uvicorn.run(scoring_app(served_model), host=bind, port=port)

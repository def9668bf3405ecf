"""The starting weights and the hardware that the settings mean, worked out without loading torch if that can be."""

import hashlib
import re
import shutil
from dataclasses import replace
from pathlib import PurePosixPath

from pacflow.config.auto import LARGE_BACKBONE, LARGE_NETWORK, SMALL_BACKBONE, SMALL_NETWORK
from pacflow.config.presets import PAPER_WEIGHTS
from pacflow.config.settings import Settings
from pacflow.data.confinement import Confined
from pacflow.errors import UserError
from pacflow.standalone.spec import THREE_STAGES, BackboneSpec
from pacflow.store import layout
from pacflow.store.files import Files
from pacflow.store.path import StorePath, content_key

_KNOWN = {"alexnet", "convnet", *PAPER_WEIGHTS, SMALL_BACKBONE, LARGE_BACKBONE, SMALL_NETWORK, LARGE_NETWORK}


def gpus_here() -> int:
    """How many a run uses unless it is told."""
    if not shutil.which("nvidia-smi"):
        return 0
    import torch

    return min(1, torch.cuda.device_count())


def architecture_of_file(path: str) -> str:
    """Weights files are mostly named after their network, as `resnet34-b627a593.pth` is."""
    name = re.split(r"[-.]", PurePosixPath(path).name)[0]
    if not _exists(name):
        raise UserError(f"The name of {path} does not say which network it is. Use --backbone NAME --weights {path}.")
    return name


def starting_key(files: Files, settings: Settings) -> str:
    model = settings.model
    if not _exists(model.backbone):
        import timm
        from rapidfuzz.process import extractOne

        closest = extractOne(model.backbone, [*_KNOWN, *timm.list_models(pretrained=True)])
        raise UserError(f"Unknown backbone {model.backbone}. Did you mean {closest[0] if closest else 'resnet34'}?")
    origin: int | str = settings.seed if model.weights == "random" else model.weights
    if model.weights not in ("random", "pretrained"):
        Confined(files, settings.data.confined_to).require(model.weights)
        if files.stat(model.weights) is None:
            raise UserError(f"The weights file {model.weights} does not exist. Check the path.")
        with files.fetch(model.weights).open("rb") as file:
            origin = hashlib.file_digest(file, "sha256").hexdigest()
    # The whole network's size is decided late, and must not send a later step to the hub again.
    return content_key(model.backbone, None if model.backbone in THREE_STAGES else model.image_size, origin)


def _exists(backbone: str) -> bool:
    if backbone in _KNOWN:  # importing timm takes seconds
        return True
    import timm

    if "." in backbone:
        return backbone in timm.list_pretrained()
    return timm.is_model(backbone)


def starting_backbone(store: StorePath, settings: Settings, key: str) -> BackboneSpec:
    """Only the first run that uses these weights needs to reach their hub."""
    if not (record := layout.starting_weights(store, key)).exists():
        from pacflow.models.importing import import_backbone

        record.write_json(import_backbone(store, settings))
    spec, model = BackboneSpec(**record.read_json()), settings.model
    width = spec.width * model.layers
    spec = replace(spec, image_size=model.image_size, stored_size=model.stored_size, width=width, layers=model.layers)
    return replace(spec, bf16=model.bf16, intensity_range=settings.data.intensity_range or [])

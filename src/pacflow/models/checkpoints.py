"""Reading a user's trained classifier from the files that training scripts and libraries leave."""

import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from pacflow.config.request import WEIGHTS_SUFFIXES
from pacflow.errors import UserError

_NESTED = ("state_dict", "model_state_dict", "model_state", "model", "net")
TRUST = "Loading it would run whatever code it holds. If you trust it, add --trust."


@dataclass
class Checkpoint:
    state: dict[str, Tensor]
    architecture: str | None = None
    classes: list[str] | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)


def read_checkpoint(location: str, is_trusted: bool) -> Checkpoint:
    path = Path(location)
    if path.is_dir():
        return _folder(path, is_trusted)
    if not path.is_file():
        raise UserError(f"{location} does not exist. Check the path.")
    return Checkpoint(_state(path, is_trusted))


def _folder(folder: Path, is_trusted: bool) -> Checkpoint:
    """As timm saves a model for the Hugging Face hub."""
    files = [file for suffix in WEIGHTS_SUFFIXES for file in sorted(folder.glob(f"*{suffix}"))]
    if not files or len({file.suffix for file in files}) < len(files):
        raise UserError(f"{folder} has {len(files) or 'no'} files of weights. Name the one to import.")
    config = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
    if "model_type" in config and "architecture" not in config:
        raise UserError(f"{folder} holds a model of the transformers library. Only timm's and torchvision's are taken.")
    own = config.get("pretrained_cfg", {})
    names = config.get("label_names") or own.get("label_names")
    return Checkpoint(_state(files[0], is_trusted), config.get("architecture"), names, own)


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as JSON: {error}.") from None
    if not isinstance(found, dict):
        raise UserError(f"{path} must hold a JSON object.")
    return found


def _state(path: Path, is_trusted: bool) -> dict[str, Tensor]:
    if path.suffix == ".onnx":
        raise UserError(f"{path} is an ONNX file. Import the PyTorch weights that it was made from.")
    try:
        saved = (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=not is_trusted)
        )
    except Exception as error:  # readers of archives and of pickles share no exception type
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error) and not is_trusted:
            raise UserError(f"{path} holds Python objects as well as weights. {TRUST}") from None
        cause = "it is no file of weights" if isinstance(error, pickle.UnpicklingError) else shorten(str(error), 150)
        raise UserError(f"{path} cannot be read, and may be cut short or damaged ({cause}).") from None
    while isinstance(saved, dict) and (key := next((key for key in _NESTED if key in saved), None)):
        saved = saved[key]
    saved = saved.state_dict() if isinstance(saved, torch.nn.Module) else saved
    if not isinstance(saved, dict) or not (state := {k: v for k, v in saved.items() if isinstance(v, Tensor)}):
        raise UserError(f"{path} holds no state dict. Save one with torch.save(model.state_dict(), FILE).")
    return state

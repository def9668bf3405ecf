"""Reading a user's trained classifier from the files that training scripts and libraries leave."""

import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from pacflow.config.request import WEIGHTS_SUFFIXES
from pacflow.errors import UserError
from pacflow.standalone.spec import ONNX

_NESTED = ("state_dict", "model_state_dict", "model_state", "model", "net")
_NOT_OF_THE_NETWORK = ("id2label", "label2id", "num_labels", "_name_or_path", "architectures", "transformers_version")
TRUST = "Loading it would run whatever code it holds. If you trust it, add --trust."


@dataclass
class Checkpoint:
    state: dict[str, Tensor]
    architecture: str | None = None
    classes: list[str] | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] | None = None  # of a model of the transformers library


def read_checkpoint(location: str, is_trusted: bool) -> Checkpoint:
    path = Path(location)
    if path.is_dir():
        return _folder(path, is_trusted)
    if not path.is_file():
        raise UserError(f"{location} does not exist. Check the path.")
    if path.suffix == ".onnx":
        return _onnx(path)
    return Checkpoint(_state(path, is_trusted))


def _folder(folder: Path, is_trusted: bool) -> Checkpoint:
    """As timm or transformers saves a model for the Hugging Face hub."""
    config = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
    if "model_type" in config and "architecture" not in config:
        return _transformers(folder)
    files = [file for suffix in WEIGHTS_SUFFIXES for file in sorted(folder.glob(f"*{suffix}"))]
    if not files or len({file.suffix for file in files}) < len(files):
        raise UserError(f"{folder} has {len(files) or 'no'} files of weights. Name the one to import.")
    own = config.get("pretrained_cfg", {})
    names = config.get("label_names") or own.get("label_names")
    return Checkpoint(_state(files[0], is_trusted), config.get("architecture"), names, own)


def _transformers(folder: Path) -> Checkpoint:
    try:
        import transformers
    except ImportError:
        raise UserError(f"{folder} needs the transformers library: pip install 'pacflow[transformers]'.") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        network, loaded = transformers.AutoModelForImageClassification.from_pretrained(
            folder, output_loading_info=True, dtype=torch.float32, **safely
        )
        has_processor = (folder / "preprocessor_config.json").exists()
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely) if has_processor else None
    except Exception as error:  # it passes on those of every reader
        raise UserError(f"{folder} cannot be read as an image classifier ({shorten(str(error), 200)}).") from None
    if lacking := loaded["missing_keys"]:  # which it fills with random numbers
        raise UserError(f"{folder} is no whole classifier: it has no {min(lacking)}.")
    config = json.loads(network.config.to_json_string(use_diff=False))
    config = {key: value for key, value in config.items() if key not in _NOT_OF_THE_NETWORK}
    classes = [network.config.id2label[number] for number in range(network.config.num_labels)]
    channels, side = config.get("num_channels", 3), config.get("image_size")
    steps = {"input_size": [channels, side, side]} if isinstance(side, int) else {}
    if processor:
        steps = _as_in_timm(json.loads(processor.to_json_string()), channels)
    return Checkpoint(network.state_dict(), f"transformers/{config['model_type']}", classes, steps, config)


def _as_in_timm(processor: dict[str, Any], channels: int) -> dict[str, Any]:
    size, crop = processor["size"], processor.get("do_center_crop") and processor.get("crop_size")
    side, is_squashed = size.get("shortest_edge") or size["height"], not size.get("shortest_edge")
    kept = crop["height"] if crop else side
    share = min(1, kept / (side + 0.01))  # a hair less, since the side is rounded down again
    if processor.get("crop_pct"):  # ConvNeXt's and ResNet's, whose size is that of the crop
        share, is_squashed = (processor["crop_pct"], is_squashed) if side < 384 else (1, True)
    is_normalized = processor.get("do_normalize", True)
    scale = 255 * processor["rescale_factor"] if processor.get("do_rescale", True) else 255
    return {
        "input_size": [channels, kept, kept if crop else size.get("width") or kept],
        "interpolation": Image.Resampling(processor["resample"]).name.lower(),
        "crop_pct": share,
        "crop_mode": "squash" if is_squashed else "center",
        "mean": [value / scale for value in (processor["image_mean"] if is_normalized else [0] * channels)],
        "std": [value / scale for value in (processor["image_std"] if is_normalized else [1] * channels)],
    }


def _onnx(path: Path) -> Checkpoint:
    import onnx

    try:
        model = onnx.load(path)  # with any weights that lie beside it
        graph, weights = model.SerializeToString(), {each.name for each in model.graph.initializer}
    except Exception as error:  # protobuf's, the checker's or the system's
        raise UserError(f"{path} cannot be read, and may be cut short ({shorten(str(error), 150)}).") from None
    shapes = [each.type.tensor_type.shape.dim for each in model.graph.input if each.name not in weights]
    if len(shapes) != 1 or len(shapes[0]) != 4:
        raise UserError(f"{path} must have one input, a batch of images.")
    size = [dimension.dim_value for dimension in shapes[0][1:]]
    size = size if size[0] in (1, 3) else [size[2], *size[:2]]
    state = {"graph": torch.frombuffer(bytearray(graph), dtype=torch.uint8)}
    return Checkpoint(state, ONNX, preprocessing={"input_size": size} if all(size) else {})


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as JSON: {error}.") from None
    if not isinstance(found, dict):
        raise UserError(f"{path} must hold a JSON object.")
    return found


def _state(path: Path, is_trusted: bool) -> dict[str, Tensor]:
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

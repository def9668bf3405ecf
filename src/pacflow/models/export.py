"""A model as a plain folder."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from pacflow.errors import UserError
from pacflow.models.stored import StoredModel
from pacflow.standalone.decode import centre_crop
from pacflow.standalone.spec import BACKBONE_FILE, CLASSIFIER_FILE, ONNX, SPEC_FILE, ModelSpec

ONNX_FILE, STATE_DICT_FILE, INT8_FILE = "model.onnx", "state_dict.safetensors", "int8.json"


def require_exportable(model: StoredModel, folder: Path, format: str) -> None:
    if format != "safetensors" and model.spec.backbone.architecture == ONNX:
        raise UserError("This model was imported as an ONNX file, and is that file still. Go on using yours.")
    if format == "torch" and not model.spec.head_name:
        raise UserError(
            "This model is no plain network, so no code but pacflow's could load its state dict. Export it as onnx, "
            "or make one with 'pacflow distill' or 'pacflow run --from MODEL --keep-architecture'."
        )
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already. Name a new folder with --output.")


def export(model: StoredModel, folder: Path, format: str, int8_images: np.ndarray | None = None) -> None:
    """Given decoded target images, the ONNX model is quantised."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        (draft := Path(scratch, "model")).mkdir()
        (draft / SPEC_FILE).write_bytes(model.spec.to_json())
        (draft / "labels.txt").write_text("".join(f"{name}\n" for name in model.spec.classes), "utf-8")
        (draft / "preprocessing.json").write_text(json.dumps(_preprocessing(model.spec), indent=2))
        shutil.copyfile(model.classifier_file.fetch(), draft / CLASSIFIER_FILE)
        shutil.copyfile(model.backbone_file.fetch(), draft / BACKBONE_FILE)
        if format == "torch":
            _write_state_dict(model, draft / STATE_DICT_FILE)
        if format == "onnx":
            from pacflow.models.onnx_export import quantize, write_onnx

            write_onnx(model, draft / ONNX_FILE)
            if int8_images is not None:
                images = centre_crop(int8_images.transpose(0, 3, 1, 2), model.spec.backbone.image_size)
                (draft / INT8_FILE).write_text(json.dumps(quantize(draft / ONNX_FILE, images), indent=2))
        draft.replace(folder)


def _preprocessing(spec: ModelSpec) -> dict[str, object]:
    backbone = spec.backbone
    own = backbone.resize or {"side": backbone.stored_size, "crop_mode": "squash", "interpolation": "bilinear"}
    side = own["side"]
    sides = {"width": side, "height": side} if own["crop_mode"] == "squash" else {"shorter_side": side}
    return {
        "decode": "upright by EXIF, transparency on white, RGB",
        "over_8_bits": {"black_and_white": backbone.intensity_range[:2]} if backbone.intensity_range else None,
        "jpeg_draft": None if backbone.resize else [side, side],  # for Pillow's Image.draft, before all else
        "resize": sides | {"filter": own["interpolation"]},
        "centre_crop": backbone.image_size,
        "crop_margins": "rounded down" if own.get("rounds_down") or not backbone.resize else "rounded to even",
        "onnx_input": "float32 [batch, 3, height, width] from 0 to 255; the graph normalises it",
        "mean": backbone.mean,
        "std": backbone.std,
    }


def _write_state_dict(model: StoredModel, file: Path) -> None:
    from safetensors.torch import load, save_file

    spec, own = model.spec, load(model.classifier_file.read())
    head = {key.replace("head", spec.head_name, 1): value / spec.temperature for key, value in own.items()}
    save_file(load(model.backbone_file.read()) | head, file)

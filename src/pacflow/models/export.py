"""A model as a plain folder."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from pacflow.errors import RunError, UserError
from pacflow.models.stored import StoredModel
from pacflow.standalone.spec import BACKBONE_FILE, CLASSIFIER_FILE, SPEC_FILE, ModelSpec

ONNX_FILE, STATE_DICT_FILE = "model.onnx", "state_dict.safetensors"
_TOLERANCE = 1e-3


def export(model: StoredModel, folder: Path, format: str) -> None:
    if format == "torch" and not model.spec.head_name:
        raise UserError("Only an imported model has a state dict for your own code. Export this one as onnx.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already. Name a new folder with --output.")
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
            _write_onnx(model, draft / ONNX_FILE)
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
        "onnx_input": "float32 [batch, 3, height, width] from 0 to 255; the graph normalises it",
        "mean": backbone.mean,
        "std": backbone.std,
    }


def _write_state_dict(model: StoredModel, file: Path) -> None:
    from safetensors.torch import load, save_file

    head = {
        key.replace("head", model.spec.head_name, 1): value for key, value in load(model.classifier_file.read()).items()
    }
    save_file(load(model.backbone_file.read()) | head, file)


def _write_onnx(model: StoredModel, file: Path) -> None:
    import logging
    import warnings

    import onnxruntime
    import torch

    from pacflow.standalone.backbone import Backbone

    backbone = Backbone(replace(model.spec.backbone, bf16=False), model.backbone_file.fetch())
    side = model.spec.backbone.image_size
    network = torch.nn.Sequential(backbone, model.classifier(), torch.nn.Softmax(dim=1)).eval()
    images = torch.randint(256, (3, 3, side, side), generator=torch.Generator().manual_seed(0)).float()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            (images[:2],),
            file,
            input_names=["images"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "batch"},),
            external_data=False,
            verbose=False,
        )
        (found,) = onnxruntime.InferenceSession(file).run(None, {"images": images.numpy()})
        if not (gap := float((network(images) - torch.from_numpy(found)).abs().max())) <= _TOLERANCE:
            raise RunError(f"The ONNX model's probabilities are off by {gap:.2g}. Export as safetensors instead.")

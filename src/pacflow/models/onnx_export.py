"""A model as an ONNX file, in float32 or int8, checked against what it came from."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization

from pacflow.errors import RunError
from pacflow.models.stored import StoredModel
from pacflow.standalone.backbone import Backbone

_TOLERANCE = 1e-3
_CALIBRATED, _LEAST_AGREEMENT = 64, 0.97
_UNSIGNED = quantization.QuantType.QUInt8


def write_onnx(model: StoredModel, file: Path) -> None:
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
        if not (gap := float(abs(network(images).numpy() - _run(file, images.numpy())).max())) <= _TOLERANCE:
            raise RunError(f"The ONNX model's probabilities are off by {gap:.2g}. Export as safetensors instead.")


def quantize(file: Path, images: np.ndarray) -> dict[str, Any]:
    """Replaces the file. Some of `images`, [N, 3, H, W], calibrate it, and the others check it."""
    calibrating, checking = np.split(images, [min(_CALIBRATED, len(images) // 3)])
    expected, best = _run(file, checking).argmax(axis=1), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        plain, small = Path(scratch, "plain.onnx"), Path(scratch, "int8.onnx")
        del (model := onnx.load(file)).graph.value_info[:]  # the quantiser infers shapes anew, and trips over these
        onnx.save(model, plain)
        logging.disable(logging.WARNING)  # it gives advice through the root logger
        try:
            for layers, write in _ways(model, plain, calibrating).items():
                write(small)
                best = max(best, agreement := float((_run(small, checking).argmax(axis=1) == expected).mean()))
                if agreement >= _LEAST_AGREEMENT:
                    shutil.copyfile(small, file)
                    return {"layers": layers, "agreement": agreement, "images": len(checking)}
        finally:
            logging.disable(logging.NOTSET)
    raise RunError(
        f"In int8 this model gives the float model's class on only {best:.1%} of {len(checking)} target images, and "
        f"{_LEAST_AGREEMENT:.0%} is required. Export it without --int8."
    )


def _ways(model: onnx.ModelProto, plain: Path, images: np.ndarray) -> dict[str, Callable[[Path], None]]:
    """The fastest first. A network's first layers and its depthwise ones lose the most."""
    weights = {each.name: each for each in model.graph.initializer}
    layers = [
        node for node in model.graph.node if node.op_type in ("Conv", "MatMul", "Gemm") and node.input[1] in weights
    ]
    dense = [node.name for node in layers if node.op_type == "Conv" and weights[node.input[1]].dims[1] > 3]

    def static(**which: Any) -> Callable[[Path], None]:
        # A reduced range, since x86 processors without VNNI saturate at the full one.
        options = {"per_channel": True, "reduce_range": True, "activation_type": _UNSIGNED, **which}
        return lambda output: quantization.quantize_static(plain, output, _Calibration(images), **options)

    def dynamic(names: list[str]) -> Callable[[Path], None]:
        options = {"per_channel": True, "reduce_range": True, "op_types_to_quantize": ["MatMul"]}
        return lambda output: quantization.quantize_dynamic(plain, output, nodes_to_quantize=names, **options)

    if len(products := [node.name for node in layers if node.op_type == "MatMul"]) > len(dense) + 2:
        # A transformer's activations have outliers, which no fixed range suits.
        return {"linear": dynamic(products[:-1]), "the later half": dynamic(products[len(products) // 2 : -1])}
    return {
        "all": static(op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"]),
        "dense convolutions": static(nodes_to_quantize=dense),
        "the later half": static(nodes_to_quantize=dense[len(dense) // 2 :]),
    }


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self._batches = ({"images": image[None].astype(np.float32)} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def _run(file: Path, images: np.ndarray) -> np.ndarray:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, {"images": image[None].astype(np.float32)})[0] for image in images])

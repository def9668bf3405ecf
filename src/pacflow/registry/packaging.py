"""A stored model as an MLflow model that needs no pacflow."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import ColSpec, DataType, Map, Schema

from pacflow import standalone
from pacflow.models.stored import StoredModel
from pacflow.standalone.spec import BACKBONE_FILE, CLASSIFIER_FILE, ONNX, SPEC_FILE
from pacflow.store.path import content_key

_REQUIREMENTS = (
    *("imagecodecs", "mlflow", "numpy", "pandas", "pillow", "pillow-heif", "safetensors", "tifffile", "timm", "torch"),
    "torchvision",
)
_SIGNATURE = ModelSignature(
    Schema([ColSpec(DataType.binary, "image")]),
    Schema(
        [
            ColSpec(DataType.string, "label", required=False),
            ColSpec(DataType.double, "confidence", required=False),
            ColSpec(Map(DataType.double), "probabilities", required=False),
            ColSpec(DataType.string, "error", required=False),
        ]
    ),
)


def save_mlflow_model(model: StoredModel, folder: Path, identity: Model) -> None:
    sources = {path.name: path.read_text("utf-8") for path in Path(standalone.__file__).parent.glob("*.py")}
    # Named by content, so that one process can load models that different versions of pacflow made.
    package = f"pacflow_model_{content_key(sources)[:12]}"
    backbone = model.spec.backbone
    needed = [
        *_REQUIREMENTS,
        *["onnxruntime"] * (backbone.architecture == ONNX),
        *["transformers"] * bool(backbone.config),
    ]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # the signature is written out
        code, data = Path(scratch, package), Path(scratch, "model")
        code.mkdir()
        data.mkdir()
        for name, source in sources.items():
            (code / name).write_text(source, "utf-8")
        (data / SPEC_FILE).write_bytes(model.spec.to_json())
        shutil.copyfile(model.classifier_file.fetch(), data / CLASSIFIER_FILE)
        shutil.copyfile(model.backbone_file.fetch(), data / BACKBONE_FILE)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=f"{package}.serving",
            data_path=str(data),
            code_paths=[str(code)],
            mlflow_model=identity,
            signature=_SIGNATURE,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in needed],
        )

"""The registered model, as MLflow loads it."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from safetensors.torch import load_file

from .acceleration import for_prediction
from .backbone import Backbone
from .classifier import Classifier
from .decode import DecodeError, centre_crop, decode
from .spec import BACKBONE_FILE, CLASSIFIER_FILE, SPEC_FILE, ModelSpec

_BATCH_PIXELS, _LARGEST_BATCH = 8 * 224**2, 64


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.spec = ModelSpec.from_json((folder / SPEC_FILE).read_bytes())
        self.batch_size = max(1, min(_LARGEST_BATCH, _BATCH_PIXELS // self.spec.backbone.image_size**2))
        classifier = Classifier(self.spec)
        classifier.load_state_dict(load_file(folder / CLASSIFIER_FILE))
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        backbone = for_prediction(Backbone(self.spec.backbone, folder / BACKBONE_FILE), self.device)
        self._network = torch.nn.Sequential(backbone, classifier).to(self.device).eval()

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """One row for each image file's bytes. An unreadable image gets its error, and spoils no other row."""
        rows = [row for batch in batched(model_input["image"], self.batch_size) for row in self.rows(batch)]
        table = pd.DataFrame(rows, columns=["label", "confidence", "probabilities", "error"], dtype=object)
        return table if table["error"].any() else table.astype({"confidence": float})  # JSON has no NaN

    @torch.inference_mode()
    def rows(self, contents: Sequence[bytes]) -> list[tuple[Any, ...]]:
        rows: dict[int, tuple[Any, ...]] = {}
        pixels, backbone = {}, self.spec.backbone
        for position, content in enumerate(contents):
            try:
                pixels[position] = torch.tensor(
                    decode(content, backbone.stored_size, backbone.intensity_range, backbone.resize)
                )
            except DecodeError as error:
                rows[position] = (None, None, None, str(error))
        if pixels:
            images = centre_crop(torch.stack(list(pixels.values())).permute(0, 3, 1, 2), backbone.image_size)
            for position, row in zip(pixels, self._network(images.to(self.device)).softmax(dim=1), strict=True):
                probabilities = dict(zip(self.spec.classes, row.tolist(), strict=True))
                label = self.spec.classes[row.argmax()]
                rows[position] = (label, probabilities[label], probabilities, None)
        return [rows[position] for position in range(len(contents))]


def _load_pyfunc(data_path: str) -> ServedModel:
    return ServedModel(Path(data_path))

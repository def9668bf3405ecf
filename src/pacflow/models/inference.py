"""Running a stored model over images, through the feature cache."""

from collections.abc import Sequence

import numpy as np
import torch

from pacflow.models.features import FeatureCache
from pacflow.models.stored import StoredModel
from pacflow.progress import Progress, silent
from pacflow.store.path import StorePath


class Inference:
    def __init__(self, store: StorePath, model: StoredModel, device: torch.device, progress: Progress = silent) -> None:
        self.cache = FeatureCache(store, model.spec.backbone, model.backbone_file, device, progress)
        self.classes = model.spec.classes
        self._classifier = model.classifier()

    @torch.inference_mode()
    def features(self, images: Sequence[str]) -> np.ndarray:
        """What the head sees: the features after the trainable part."""
        return self._classifier.adapter(self.cache.features(images)).numpy()

    @torch.inference_mode()
    def probabilities(self, images: Sequence[str]) -> np.ndarray:
        return self._classifier(self.cache.features(images)).softmax(dim=1).numpy()

    def agreement(self, other: "Inference", images: Sequence[str]) -> float:
        """The share of these images that both put in the same class."""
        return float((self.probabilities(images).argmax(axis=1) == other.probabilities(images).argmax(axis=1)).mean())

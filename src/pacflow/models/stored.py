"""Models in the store. Backbone weights are kept once, by content, however many models use them."""

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from pacflow.standalone.spec import CLASSIFIER_FILE, SPEC_FILE, ModelSpec
from pacflow.store import layout
from pacflow.store.path import StorePath, content_key

if TYPE_CHECKING:
    from torch import nn

    from pacflow.standalone.classifier import Classifier


def serialize(module: "nn.Module") -> bytes:
    from safetensors.torch import save

    return save({name: value.detach().cpu().contiguous().clone() for name, value in module.state_dict().items()})


def save_backbone(store: StorePath, network: "nn.Module") -> str:
    content = serialize(network)
    key = hashlib.sha256(content).hexdigest()[:32]
    layout.backbone(store, key).write(content)
    return key


@dataclass(frozen=True)
class StoredModel:
    spec: ModelSpec
    classifier_file: StorePath
    backbone_file: StorePath

    @classmethod
    def open(cls, store: StorePath, folder: StorePath) -> Self:
        spec = ModelSpec.from_json((folder / SPEC_FILE).read())
        return cls(spec, folder / CLASSIFIER_FILE, layout.backbone(store, spec.backbone.weights_key))

    def copy_to(self, store: StorePath, folder: StorePath) -> Self:
        if not (weights := layout.backbone(store, self.spec.backbone.weights_key)).exists():
            weights.upload(self.backbone_file.fetch())
        (folder / CLASSIFIER_FILE).write(self.classifier_file.read())
        (folder / SPEC_FILE).write(self.spec.to_json())
        return self.open(store, folder)

    @property
    def key(self) -> str:
        """Names it by content."""
        return content_key(self.spec.to_json().decode(), hashlib.sha256(self.classifier_file.read()).hexdigest())

    def with_temperature(self, factor: float) -> Self:
        return replace(self, spec=replace(self.spec, temperature=self.spec.temperature * factor))

    def classifier(self) -> "Classifier":
        from safetensors.torch import load

        from pacflow.standalone.classifier import Classifier

        classifier = Classifier(self.spec)
        classifier.load_state_dict(load(self.classifier_file.read()))
        return classifier.eval()

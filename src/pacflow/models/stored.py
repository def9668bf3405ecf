"""Models in the store. Backbone weights are kept once, by content, however many models use them."""

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from pacflow.config.settings import Settings
from pacflow.standalone.spec import CLASSIFIER_FILE, SPEC_FILE, BackboneSpec, ModelSpec
from pacflow.store.path import Place

if TYPE_CHECKING:
    from torch import nn

    from pacflow.standalone.classifier import Classifier


def backbone_file(store: Place, weights_key: str) -> Place:
    return store / "backbones" / f"{weights_key}.safetensors"


def serialize(module: "nn.Module") -> bytes:
    from safetensors.torch import save

    return save({name: value.detach().cpu().contiguous().clone() for name, value in module.state_dict().items()})


def save_backbone(store: Place, network: "nn.Module") -> str:
    content = serialize(network)
    key = hashlib.sha256(content).hexdigest()[:32]
    backbone_file(store, key).write(content)
    return key


def starting_record(store: Place, key: str) -> Place:
    return store / "backbones" / f"start-{key}.json"


def starting_backbone(store: Place, settings: Settings, key: str) -> BackboneSpec:
    """Only the first run that uses these weights needs to reach their hub."""
    if not (record := starting_record(store, key)).exists():
        from pacflow.models.importing import import_backbone

        record.write_json(import_backbone(store, settings))
    spec, model = BackboneSpec(**record.read_json()), settings.model
    width = spec.width * model.layers
    return replace(spec, stored_size=model.stored_size, width=width, layers=model.layers, bf16=model.bf16)


@dataclass(frozen=True)
class StoredModel:
    spec: ModelSpec
    classifier_file: Place
    backbone_file: Place

    @classmethod
    def open(cls, store: Place, folder: Place) -> Self:
        spec = ModelSpec.from_json((folder / SPEC_FILE).read())
        return cls(spec, folder / CLASSIFIER_FILE, backbone_file(store, spec.backbone.weights_key))

    def softened(self, factor: float) -> Self:
        return replace(self, spec=replace(self.spec, temperature=self.spec.temperature * factor))

    def classifier(self) -> "Classifier":
        from safetensors.torch import load

        from pacflow.standalone.classifier import Classifier

        classifier = Classifier(self.spec)
        classifier.load_state_dict(load(self.classifier_file.read()))
        return classifier.eval()

"""From settings and a snapshot to a stored model: assemble the network and its feed, run the loop, save."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import nn

from pacflow.config.settings import Settings
from pacflow.data.shards import pixel_shards
from pacflow.data.snapshot import Snapshot
from pacflow.data.store import Place
from pacflow.methods import METHODS, PRETEXTS
from pacflow.models.features import FeatureCache, load_backbone
from pacflow.models.hardware import choose_device
from pacflow.models.stored import StoredModel, backbone_file, save_backbone, serialize
from pacflow.standalone.classifier import Adapter, Classifier
from pacflow.standalone.spec import CLASSIFIER_FILE, SPEC_FILE, BackboneSpec, ModelSpec
from pacflow.training.feature_feed import FeatureFeed
from pacflow.training.feed import Feed
from pacflow.training.loop import Loop, Watchers
from pacflow.training.pixel_feed import PixelFeed


@dataclass(frozen=True)
class Fitting:
    store: Place
    settings: Settings
    snapshot: Snapshot
    stage: Literal["pretrain", "train"]
    start: BackboneSpec | StoredModel  # the starting weights, or what pretraining made of them

    def run(self, output: Place, watchers: Watchers) -> dict[str, Any]:
        """Write the model's files to `output`, and return an account of its training."""
        settings = self.settings
        loop, spec, classifier = self.assemble(watchers)
        validates = self.stage == "train" and self.snapshot.of("validation")
        checkpoint = output / "checkpoint.safetensors"
        loop.run(
            checkpoint, settings.checkpoint_seconds, settings.train.validate_every if validates else None, watchers
        )
        if not settings.model.frozen:
            weights_key = save_backbone(self.store, loop.objective.features.get_submodule("network"))
            spec = replace(spec, backbone=replace(spec.backbone, weights_key=weights_key))
        (output / CLASSIFIER_FILE).write(serialize(classifier))
        (output / SPEC_FILE).write(spec.to_json())
        checkpoint.delete()
        return {"history": loop.state.history, "best_step": loop.state.best_step}

    def assemble(self, watchers: Watchers) -> tuple[Loop, ModelSpec, Classifier]:
        settings, model = self.settings, self.settings.model
        device = choose_device(settings.gpus)
        backbone = self.start.spec.backbone if isinstance(self.start, StoredModel) else self.start
        weights = backbone_file(self.store, backbone.weights_key)
        pretext = PRETEXTS[settings.pretext] if self.stage == "pretrain" else None
        classes = list(pretext.classes) if pretext else self.snapshot.classes
        spec = ModelSpec(backbone, classes, model.adapter_width * model.frozen, model.head_width, model.temperature)
        torch.manual_seed(settings.seed)
        classifier = Classifier(spec).to(device)

        features: nn.Module
        feed: Feed
        if isinstance(classifier.adapter, Adapter):
            features = classifier.adapter
            cache = FeatureCache(self.store, backbone, weights, device, watchers.progress)
            feed = FeatureFeed(self.snapshot, cache, settings)
            if isinstance(self.start, StoredModel):
                features.load_state_dict(self.start.classifier().adapter.state_dict())
            else:
                feed.fit_axes(features)
            nn.init.zeros_(classifier.head.output.weight)  # so short a training would never undo a random start
        else:
            features = load_backbone(backbone, weights, device)
            feed = PixelFeed(self.snapshot, pixel_shards(self.store, backbone.stored_size), settings, device)
        objective = (pretext or METHODS[settings.method])(features, classifier.head, settings)
        return Loop(objective, feed, settings.pretrain if pretext else settings.train), spec, classifier

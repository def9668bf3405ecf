"""From settings and a snapshot to a stored model: assemble the network and its batches, run the loop, save."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from pacflow.config.settings import Settings, Stage
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.data.snapshot import Snapshot
from pacflow.methods import PRETEXTS, build_method
from pacflow.methods.distillation import Distillation
from pacflow.models.features import FeatureCache, load_backbone
from pacflow.models.hardware import choose_device, keep_freed_memory, threads_apart
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel, save_backbone, serialize
from pacflow.standalone.classifier import Adapter, Classifier
from pacflow.standalone.spec import CLASSIFIER_FILE, SPEC_FILE, BackboneSpec, ModelSpec
from pacflow.store import layout
from pacflow.store.path import StorePath
from pacflow.training import process_group
from pacflow.training.batch_source import BatchSource
from pacflow.training.feature_batches import FeatureBatches
from pacflow.training.loop import Callbacks, Loop
from pacflow.training.pixel_batches import PixelBatches, SourceShifted


@dataclass(frozen=True)
class Fitting:
    store: StorePath
    settings: Settings
    snapshot: Snapshot
    stage: Stage
    start: BackboneSpec | StoredModel  # the starting weights, or what the previous stage made of them
    continues: bool = False  # with the previous stage's head too
    teacher: StoredModel | None = None  # whose answers it learns, in place of the method

    def run(self, output: StorePath, callbacks: Callbacks) -> dict[str, Any]:
        """Write the model's files to `output`, and return an account of its training. Only rank 0 writes."""
        settings, writes = self.settings, process_group.rank() == 0
        loop, spec, classifier = self.assemble(callbacks)
        validates = writes and self.stage != "pretrain" and self.snapshot.of("validation")
        validate_every = getattr(settings, self.stage).validate_every if validates else None
        checkpoint = layout.checkpoint(output)
        with threads_apart() if settings.model.bf16 and loop.batches.device.type == "cpu" else nullcontext():
            loop.run(checkpoint, settings.checkpoint_seconds, validate_every, callbacks if writes else Callbacks())
        if not writes:
            return {}
        if settings.trains_backbone(self.stage):
            weights_key = save_backbone(self.store, loop.objective.features.get_submodule("0.network"))
            spec = replace(spec, backbone=replace(spec.backbone, weights_key=weights_key))
        (output / CLASSIFIER_FILE).write(serialize(classifier))
        (output / SPEC_FILE).write(spec.to_json())
        return {"history": loop.state.history, "best_step": loop.state.best_step, "notices": loop.notices}

    def assemble(self, callbacks: Callbacks) -> tuple[Loop, ModelSpec, Classifier]:
        settings = self.settings.finetuning() if self.stage == "finetune" else self.settings
        model, device = settings.model, choose_device(settings.gpus)
        previous = self.start if isinstance(self.start, StoredModel) else None
        backbone = self.start.spec.backbone if isinstance(self.start, StoredModel) else self.start
        weights = layout.backbone(self.store, backbone.weights_key)
        pretext = PRETEXTS[settings.pretext] if self.stage == "pretrain" else None
        classes = list("0123") if pretext else self.snapshot.classes
        spec = ModelSpec(backbone, classes, model.adapter_width * model.frozen, model.head_width, model.temperature)
        spec = replace(spec, has_prototypes=model.frozen and settings.adapts and not pretext)
        if previous and self.continues:
            spec = replace(previous.spec, classes=classes)

        torch.manual_seed(settings.seed)
        classifier = Classifier(spec).to(device)
        if model.frozen:
            nn.init.zeros_(classifier.head.output.weight)  # so short a training would never undo a random start
        if previous:  # a pretext task's head is thrown away
            kept = "" if self.continues or self.stage == "finetune" else "adapter"
            own = classifier.get_submodule(kept).state_dict()
            for name, value in previous.classifier().get_submodule(kept).state_dict().items():
                own[name][: len(value)].copy_(value)  # new classes come after the ones that it knew

        features: nn.Module = classifier.adapter
        batches: BatchSource
        if settings.trains_backbone(self.stage):
            keep_freed_memory()
            network = load_backbone(replace(backbone, bf16=model.bf16), weights, device)
            # A CPU has no bfloat16 kernel for the gradient of a depthwise convolution, which then takes twice as long.
            network.bf16 &= not any(isinstance(part, nn.Conv2d) and part.groups > 1 for part in network.modules())
            if self.stage == "finetune":
                _freeze_all_but(network, settings.finetune.share)
            shards, is_adapted = pixel_shards(self.store, Decoding.of(backbone)), model.frozen and settings.adapts
            batches = PixelBatches(self.snapshot, shards, settings, device, marks_source=is_adapted)
            if is_adapted:
                cache = FeatureCache(self.store, backbone, weights, device, callbacks.progress)
                features = SourceShifted(network, features, FeatureBatches(self.snapshot, cache, settings).source_shift)
            else:
                features = nn.Sequential(network, features)
        else:
            cache = FeatureCache(self.store, backbone, weights, device, callbacks.progress)
            batches = FeatureBatches(self.snapshot, cache, settings)
            if isinstance(features, Adapter) and not previous:
                batches.fit_axes(features)
            batches.fit_prototypes(classifier)
        objective = (Distillation if self.teacher else pretext or build_method)(features, classifier.head, settings)
        if self.teacher and isinstance(objective, Distillation):
            images = list(batches.pool(objective.streams()["weak"]).images)
            answers = Inference(self.store, self.teacher, device, callbacks.progress).probabilities(images)
            objective.learn_from(torch.from_numpy(answers))
        return Loop(objective, batches, settings.pretrain if pretext else settings.train), spec, classifier


def _freeze_all_but(network: nn.Module, share: float) -> None:
    left = share * sum(parameter.numel() for parameter in network.parameters())
    for parameter in reversed(list(network.parameters())):
        parameter.requires_grad_(left > 0)
        left -= parameter.numel()

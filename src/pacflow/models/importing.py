"""Bringing starting weights into the store, from a model hub, a file or a seed."""

from dataclasses import asdict, replace
from textwrap import shorten

import timm
import torch
import torchvision
from torch import nn

from pacflow.config.presets import PAPER_WEIGHTS
from pacflow.config.settings import Settings
from pacflow.errors import UserError, unreachable_weights
from pacflow.models.hub import limit_hub_timeout
from pacflow.models.stored import StoredModel, save_backbone, serialize
from pacflow.standalone.backbone import build_architecture
from pacflow.standalone.classifier import Classifier
from pacflow.standalone.spec import CLASSIFIER_FILE, SPEC_FILE, BackboneSpec, ModelSpec
from pacflow.store.path import StorePath

_COSINE_TEMPERATURE = 0.1


def import_backbone(store: StorePath, settings: Settings) -> dict:
    """Store the weights, and return the fields of their `BackboneSpec`."""
    model = settings.model
    architecture = PAPER_WEIGHTS.get(model.backbone, model.backbone)
    torch.manual_seed(settings.seed)
    limit_hub_timeout()
    try:
        network = _load(store, architecture, model.weights, model.image_size)
    except Exception as error:  # hubs, unpicklers and state dicts share no exception type
        if model.weights == "pretrained":
            raise unreachable_weights(architecture, error) from error
        cause = shorten(str(error), 300)
        raise UserError(f"{architecture} cannot be built with the weights {model.weights}: {cause}") from error
    try:
        with torch.inference_mode():
            width = network.eval()(torch.zeros(1, 3, model.image_size, model.image_size)).shape[1]
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"{architecture} cannot take {model.image_size} px images. Set model.image_size.") from error
    defaults = getattr(network, "pretrained_cfg", {})
    mean = list(defaults.get("mean", timm.data.IMAGENET_DEFAULT_MEAN))
    std = list(defaults.get("std", timm.data.IMAGENET_DEFAULT_STD))
    spec = BackboneSpec(architecture, "", model.stored_size, model.image_size, mean, std, width)
    return asdict(replace(spec, weights_key=save_backbone(store, network)))


def with_new_head(store: StorePath, backbone: BackboneSpec, classes: list[str], folder: StorePath) -> StoredModel:
    """An untrained last layer. It is timm's own where timm has the network, so that timm can load the result."""
    defaults = timm.models.get_pretrained_cfg(backbone.architecture)
    name = defaults.classifier if defaults and isinstance(defaults.classifier, str) else ""
    spec = ModelSpec(backbone, classes, 0, 0, 1.0 if name else _COSINE_TEMPERATURE, head_name=name)
    torch.manual_seed(0)
    (folder / CLASSIFIER_FILE).write(serialize(Classifier(spec)))
    (folder / SPEC_FILE).write(spec.to_json())
    return StoredModel.open(store, folder)


def _load(store: StorePath, architecture: str, weights: str, size: int) -> nn.Module:
    if weights == "random":
        return build_architecture(architecture, size)
    file = None if weights == "pretrained" else str(store.files.fetch(weights))
    if architecture not in ("alexnet", "convnet"):
        if file is None:
            return build_architecture(architecture, size, pretrained=True)
        loading = {"pretrained": True, "pretrained_cfg_overlay": {"file": file, "custom_load": False}}
        network, twin = (build_architecture(architecture, size, **loading) for _ in range(2))
        # timm leaves random, without a word, whatever the file lacks: there, two loads differ.
        for (name, value), other in zip(network.named_parameters(), twin.parameters(), strict=True):
            if not torch.equal(value, other):
                raise ValueError(f"the file has no {name}")
        return network
    if file:
        state = timm.models.load_state_dict(file, weights_only=True)
    elif architecture == "alexnet":
        state = torchvision.models.AlexNet_Weights.IMAGENET1K_V1.get_state_dict(progress=False)
    else:
        raise ValueError("none are published")
    network = build_architecture(architecture, size)
    network.load_state_dict({name: value for name, value in state.items() if not name.startswith("classifier.6.")})
    return network

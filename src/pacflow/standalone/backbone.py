"""Networks from uint8 images to one feature vector each."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from .onnx_network import OnnxNetwork
from .spec import ONNX, THREE_STAGES, BackboneSpec

TORCHVISION = "torchvision/"


def build_architecture(architecture: str, image_size: int, **loading: Any) -> nn.Module:
    """The network without its classifier. `loading` holds timm's arguments for fetching weights."""
    if architecture == "convnet":
        return _convnet()
    import timm  # these two take longer to import than a small model takes to predict
    import torchvision

    if architecture == "alexnet":
        alexnet = torchvision.models.alexnet()
        alexnet.classifier[-1] = nn.Identity()
        return alexnet
    if architecture in THREE_STAGES:
        resnet = build_architecture(THREE_STAGES[architecture], image_size, **loading)
        resnet.layer4 = nn.Identity()
        return resnet
    options: dict[str, Any] = {"drop_rate": 0.5} if architecture.startswith("vgg") else {}
    if (defaults := timm.models.get_pretrained_cfg(architecture)) and defaults.fixed_input_size:
        options["img_size"] = image_size
    network: Any = timm.create_model(architecture, num_classes=0, **options, **loading)
    reads_class_token = type(network) is timm.models.VisionTransformer and network.global_pool == "token"
    if reads_class_token and type(last := network.blocks[-1]) is timm.models.vision_transformer.Block:
        # The last MLP can skip the other tokens, which is a twentieth of a pass.
        last.norm2.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    return network


def build_whole(
    architecture: str, image_size: int, channels: int, classes: int, config: dict[str, Any] | None = None
) -> nn.Module:
    """With its own classifier, as a user's training script would build it. It returns the logits alone."""
    network = _from_its_library(architecture, image_size, channels, classes, config)
    network.register_forward_hook(lambda _, __, found: found if isinstance(found, Tensor) else found[0])
    return network


def _from_its_library(
    architecture: str, image_size: int, channels: int, classes: int, config: dict[str, Any] | None
) -> nn.Module:
    if config:
        from transformers import AutoConfig, AutoModelForImageClassification

        return AutoModelForImageClassification.from_config(AutoConfig.for_model(**config, num_labels=classes))
    import timm
    import torchvision

    if architecture.startswith(TORCHVISION):
        return torchvision.models.get_model(architecture.removeprefix(TORCHVISION), num_classes=classes)
    defaults = timm.models.get_pretrained_cfg(architecture)
    options: dict[str, Any] = {"img_size": image_size} if defaults and defaults.fixed_input_size else {}
    return timm.create_model(architecture, num_classes=classes, in_chans=channels, **options)


def _convnet() -> nn.Module:
    """Three convolutions: enough for icons and digits, and quick to train from random weights on a CPU."""
    layers: list[nn.Module] = []
    for inputs, outputs in (3, 16), (16, 32), (32, 64):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.GroupNorm(8, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(256, 128))


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, weights: Path) -> None:
        super().__init__()
        self.network: Any
        state = load_file(weights)
        if spec.architecture == ONNX:
            self.network = OnnxNetwork(**state)
        elif spec.head_module:
            self.network = build_whole(spec.architecture, spec.image_size, len(spec.mean), 2, spec.config)
            self.network.set_submodule(spec.head_module, nn.Identity())
        else:
            self.network = build_architecture(spec.architecture, spec.image_size)
        self.layers, self.bf16 = spec.layers, spec.bf16 and torch.cpu._is_avx512_bf16_supported()
        self.network.load_state_dict(state)
        self.register_buffer("mean", 255 * torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(spec.std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """[B, 3, H, W] with values from 0 to 255 -> [B, width]."""
        if not (self.bf16 and images.is_cpu):
            return self._features(self.normalize(images))
        with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
            return self._features(self.normalize(images)).float()

    def normalize(self, images: Tensor) -> Tensor:
        if len(self.mean) == 1:  # grey, as Pillow converts it
            images = (0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]).round()
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def _features(self, inputs: Tensor) -> Tensor:
        if self.layers == 1:
            return self.network(inputs)
        depth = len(self.network.blocks)
        blocks = [depth - 1 - number * (depth // 6) for number in reversed(range(self.layers))]
        found = self.network.forward_intermediates(
            inputs, blocks, return_prefix_tokens=True, output_fmt="NLC", intermediates_only=True
        )
        return torch.cat([self.network.norm(tokens[:, 0]) for _, tokens in reversed(found)], dim=1)

"""What a stored model says about itself, beside its weights."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

FORMAT = 2
SPEC_FILE = "model.json"
BACKBONE_FILE = "backbone.safetensors"
CLASSIFIER_FILE = "classifier.safetensors"
ONNX = "onnx"  # in place of an architecture: the weights file holds the graph, whose logits are the features
# On small images a ResNet's last stage sees a single cell or four, and holds three quarters of its weights.
THREE_STAGES = {"resnet18_3stage": "resnet18.tv_in1k", "resnet34_3stage": "resnet34.tv_in1k"}


@dataclass(frozen=True)
class BackboneSpec:
    architecture: str
    weights_key: str  # names the weights by content
    stored_size: int  # images are decoded to this side,
    image_size: int  # then cropped to this one
    mean: list[float]
    std: list[float]
    width: int  # of the features
    layers: int = 1  # a vision transformer's class token is read at so many depths, the deepest first
    bf16: bool = False  # on a CPU that has it
    # Black and white in images of over 8 bits, then perhaps the source's own. Empty if it has seen no such image.
    intensity_range: list[float] | None = None
    resize: dict[str, Any] | None = None  # an imported model's own: `side`, `crop_mode` and `interpolation`
    head_module: str = ""  # of an imported model: the last linear layer, whose place the classifier takes
    config: dict[str, Any] | None = None  # of a model of the transformers library


@dataclass(frozen=True)
class ModelSpec:
    backbone: BackboneSpec
    classes: list[str]
    adapter_width: int  # 0 for no adapter
    head_width: int  # of the head's hidden layer; 0 for none
    temperature: float
    has_prototypes: bool = False
    head_name: str = ""  # an imported model has a plain linear head, which its own file called this
    head_has_bias: bool = True
    format: int = FORMAT

    @property
    def is_trainable(self) -> bool:
        """Whether training can go on with the whole network."""
        return not self.adapter_width and self.backbone.architecture != ONNX

    @property
    def adapted_width(self) -> int:
        """An adapter brings the features of several depths down to the width of one."""
        return self.backbone.width // self.backbone.layers

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode()

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise ValueError(f"This model has format {fields['format']}; upgrade pacflow to open it.")
        return cls(**{**fields, "backbone": BackboneSpec(**fields["backbone"])})

"""A user's classifier as a stored model that predicts what it did."""

import math
from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace
from textwrap import shorten
from typing import Any, Literal, NamedTuple

import timm
import torch
import torchvision
from pydantic import BaseModel, Field, field_validator
from rapidfuzz.process import extractOne
from torch import Tensor, nn

from pacflow.config.request import parse_section
from pacflow.errors import UserError
from pacflow.models.checkpoints import Checkpoint
from pacflow.models.stored import StoredModel, save_backbone, serialize
from pacflow.standalone.backbone import TORCHVISION, build_whole
from pacflow.standalone.onnx_network import OnnxNetwork
from pacflow.standalone.spec import CLASSIFIER_FILE, ONNX, SPEC_FILE, BackboneSpec, ModelSpec
from pacflow.store.path import StorePath

_OPTIONAL = "num_batches_tracked"


class Preprocessing(BaseModel):
    """timm's data config."""

    input_size: tuple[Literal[1, 3], int, int] = (3, 224, 224)
    interpolation: Literal["bilinear", "bicubic", "nearest", "lanczos", "box", "hamming"] = "bilinear"
    mean: list[float] = list(timm.data.IMAGENET_DEFAULT_MEAN)
    std: list[float] = list(timm.data.IMAGENET_DEFAULT_STD)
    crop_pct: float = Field(0.875, gt=0.25, le=1)
    crop_mode: Literal["center", "squash"] = "center"

    @field_validator("input_size")
    @classmethod
    def _is_square(cls, size: tuple[int, int, int]) -> tuple[int, int, int]:
        if size[1] != size[2] or not 8 <= size[1] <= 1024:
            raise ValueError("the preprocessing's input_size must be a square of 8 to 1,024 pixels")
        return size

    def in_words(self) -> str:
        side, crop = self.side, self.input_size[1]
        resizing = f"squeezed to {side} px" if self.crop_mode == "squash" else f"shorter side to {side} px"
        return f"{resizing} ({self.interpolation}), centre crop of {crop} px, mean {self.mean}, deviation {self.std}"

    @property
    def side(self) -> int:
        return math.floor(self.input_size[1] / self.crop_pct)


class _Fitted(NamedTuple):
    architecture: str
    network: nn.Module
    head_module: str
    head_name: str


def preprocessing_for(architecture: str, given: dict[str, Any]) -> Preprocessing:
    """What is not given is the architecture's own in timm."""
    own = None
    with suppress(RuntimeError):  # an unknown tag, of which `store_own_model` tells
        own = timm.models.get_pretrained_cfg(architecture.removeprefix(TORCHVISION))
    found = parse_section(Preprocessing, (own.to_dict(remove_null=True) if own else {}) | given)
    if not len(found.mean) == len(found.std) == found.input_size[0] or min(found.std) <= 0:
        raise UserError("The preprocessing needs a mean, and a std above 0, for each channel of its input_size.")
    return found


def store_own_model(
    store: StorePath, folder: StorePath, file: str, checkpoint: Checkpoint, preprocessing: Preprocessing
) -> StoredModel:
    channels, size, _ = preprocessing.input_size
    images = torch.randn(2, channels, size, size, generator=torch.Generator().manual_seed(0))
    is_onnx = checkpoint.architecture == ONNX
    fitted = _fit_onnx(file, checkpoint, images) if is_onnx else _fit(file, checkpoint, channels, size)
    architecture, network, head_module, head_name = fitted
    head = network.get_submodule(head_module)
    assert isinstance(head, nn.Linear)
    classes = checkpoint.classes or [str(number) for number in range(head.out_features)]
    if len(classes) != head.out_features:
        raise UserError(f"{file} tells {head.out_features} classes apart, but the list of classes has {len(classes)}.")
    with torch.no_grad():
        try:
            expected = network.eval()(images)
        except (RuntimeError, AssertionError, ValueError):
            raise UserError(f"{architecture} cannot take images of {size} px. Check the preprocessing.") from None
        if not expected.isfinite().all():
            raise UserError(f"{file} gives NaN. Its training may have diverged.")
        network.set_submodule(head_module, nn.Identity())
        features = None
        with suppress(RuntimeError):
            features = network(images)
        if features is None or not torch.allclose(head(features), expected, atol=1e-4):
            raise UserError(f"{architecture} does not end in one linear layer, so it cannot be imported.")
    key = save_backbone(store, network.get_submodule("graph" if is_onnx else ""))
    backbone = BackboneSpec(architecture, key, size, size, preprocessing.mean, preprocessing.std, head.in_features)
    resize = {"side": preprocessing.side} | preprocessing.model_dump(include={"crop_mode", "interpolation"})
    resize |= {"rounds_down": True} if checkpoint.config else {}
    backbone = replace(backbone, intensity_range=[], resize=resize, head_module=head_module, config=checkpoint.config)
    spec = ModelSpec(backbone, classes, 0, 0, 1.0, head_name=head_name, head_has_bias=head.bias is not None)
    (folder / SPEC_FILE).write(spec.to_json())
    (folder / CLASSIFIER_FILE).write(serialize(nn.ModuleDict({"head": head})))
    return StoredModel.open(store, folder)


def _fit_onnx(file: str, checkpoint: Checkpoint, images: Tensor) -> _Fitted:
    """Under a head that changes nothing, it is a model like any other."""
    try:
        graph = OnnxNetwork(checkpoint.state["graph"], torch.tensor(False))
        found = graph(images)
    except Exception as error:  # ONNX Runtime's share no type
        cause = shorten(str(error), 200)
        raise UserError(f"{file} cannot be run on float images of {list(images.shape[1:])} ({cause}).") from None
    if found.shape[1] < 2:
        raise UserError(f"The first output of {file} must have a score for each class, but has only one.")
    graph.gives_probabilities = ((found.sum(dim=1) - 1).abs() < 0.01).all() & (found >= 0).all()
    nn.init.eye_((head := nn.Linear(found.shape[1], found.shape[1], bias=False)).weight)
    return _Fitted(ONNX, nn.Sequential(OrderedDict(graph=graph, head=head)), "head", "head")


def _fit(file: str, checkpoint: Checkpoint, channels: int, size: int) -> _Fitted:
    """timm and torchvision have networks of the same name whose layers are called otherwise."""
    asked = checkpoint.architecture or ""
    bare, theirs = asked.removeprefix(TORCHVISION), torchvision.models.list_models(torchvision.models)
    in_timm = asked in timm.list_pretrained() if "." in asked else timm.is_model(asked)
    options = [asked] * bool(in_timm or checkpoint.config) + [f"{TORCHVISION}{bare}"] * (bare in theirs)
    if not options:
        closest = extractOne(bare, [*timm.list_models(), *theirs])
        raise UserError(f"Unknown backbone {asked}. Did you mean {closest[0] if closest else 'resnet18'}?")
    faults = []
    for architecture in options:
        try:
            return _load(architecture, checkpoint, channels, size)
        except ValueError as fault:
            faults.append(str(fault))
    raise UserError(f"{file} is no {bare}: {faults[0]}. Check --backbone, and the preprocessing's input_size.")


def _load(architecture: str, checkpoint: Checkpoint, channels: int, size: int) -> _Fitted:
    state = checkpoint.state
    with torch.device("meta"):
        outline = build_whole(architecture, size, channels, 2, checkpoint.config)
    linear = [name for name, module in outline.named_modules() if isinstance(module, nn.Linear)]
    if not (head := next((name for name in reversed(linear) if outline.get_submodule(name).out_features == 2), "")):
        raise UserError(f"{architecture} does not end in one linear layer, so it cannot be imported.")
    wanted = {key: value.shape for key, value in outline.state_dict().items() if not key.startswith(f"{head}.")}
    # DataParallel, torch.compile and Lightning each put something before every name.
    first = next(iter(wanted))
    prefixes = [key.removesuffix(first) for key in state if key == first or key.endswith(f".{first}")] or [""]
    prefix = max(prefixes, key=lambda prefix: sum(prefix + key in state for key in wanted))
    own = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    for key, shape in wanted.items():
        if key not in own and not key.endswith(_OPTIONAL):
            raise ValueError(f"it has no {key}")
        if key in own and own[key].shape != shape:
            raise ValueError(f"its {key} is {list(own[key].shape)}, not {list(shape)}")
    # The head is often wrapped with a dropout, and so has a longer name.
    rest = sorted(own.keys() - wanted.keys(), reverse=True)
    name = next((key.removesuffix(".weight") for key in rest if key.startswith(f"{head}.")), head)
    if odd := [key for key in rest if key not in (f"{name}.weight", f"{name}.bias")]:
        raise ValueError(f"it also has {odd[-1]}")
    if not rest or list(own[rest[0]].shape[1:]) != [outline.get_submodule(head).in_features]:
        raise ValueError(f"it has no classifier that fits {head}")
    network = build_whole(architecture, size, channels, len(own[rest[0]]), checkpoint.config)
    if len(rest) == 1:
        network.get_submodule(head).register_parameter("bias", None)
    network.load_state_dict({key.replace(name, head, 1) if key in rest else key: own[key] for key in own}, strict=False)
    return _Fitted(architecture, network, head, name)

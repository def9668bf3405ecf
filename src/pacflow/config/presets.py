"""Named recipes, and the one place where what the user left open is decided."""

import math
from typing import NamedTuple

from pacflow.config.request import Tree, overlay, validate
from pacflow.config.settings import Settings
from pacflow.errors import UserError

PAPER_WEIGHTS = {"resnet34": "resnet34.tv_in1k", "vgg16": "vgg16.tv_in1k"}
SMALL_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
LARGE_BACKBONE = "vit_base_patch14_dinov2.lvd142m"

_PAPER: dict[str, Tree] = {
    "alexnet": {
        "model": {"image_size": 227},
        "pretrain": {"steps": 4000, "batch_size": 128, "learning_rate": 0.01, "head_learning_rate": 0.1},
        "train": {"batch_size": 32},
    },
    "vgg16": {"pretrain": {"steps": 2000, "batch_size": 16}},
    "resnet34": {
        "model": {"head_width": 512},
        "pretrain": {"steps": 5000, "batch_size": 16},
        "train": {"steps": 50_000},
    },
}
_ADAPTER_LOOP = {
    "optimizer": "adamw",
    "schedule": "cosine",
    "batch_size": 64,
    "learning_rate": 0.001,
    "head_learning_rate": 0.003,
    "weight_decay": 0.01,
}
_FROZEN: Tree = {
    "pretext": "none",
    "model": {"frozen": True},
    "pretrain": {**_ADAPTER_LOOP, "steps": 200},
    "train": {**_ADAPTER_LOOP, "validate_every": 50},
    "finetune": {
        **_ADAPTER_LOOP,
        "batch_size": 32,
        "learning_rate": 0.00001,
        "head_learning_rate": 0.0001,
        "validate_every": 100,
    },
    "consistency": {
        "threshold": 0.5,
        "unlabeled_ratio": 4,
        "labeled_view": "weak",
        "warmup_share": 0.15,
        "sharpen": 3,
        "smoothing": 0.9,
    },
}
# The most images that each size suits, so that a laptop's pass over them stays near a quarter of an hour.
_CPU_SIZES = {224: 10_000, 168: 20_000, 126: math.inf}
_FAST_SIZE = 154  # at 126 px, thin lines vanish and sketches lose five points
_MANY_CLASSES = 20  # among fewer, one class that is truly a little rarer cannot be told from confusion
_FEW_PER_CLASS = 15  # with fewer unlabelled images a class, most of an image's ten neighbours are of other classes


class Sizes(NamedTuple):
    images: int
    unlabeled: int
    classes: int


def resolve(request: Tree, sizes: Sizes, gpus: int) -> tuple[Settings, str]:
    """The full settings for a request, and a sentence that says what was chosen."""
    asked = validate(request)
    given = asked.model.model_fields_set
    from_scratch = asked.model.weights == "random" or asked.model.backbone == "convnet"
    frozen = asked.model.frozen if "frozen" in given else asked.preset != "paper" and not from_scratch
    if frozen:
        backbone = LARGE_BACKBONE if gpus and asked.preset == "auto" else SMALL_BACKBONE
        backbone = asked.model.backbone if "backbone" in given else backbone
        recipe = overlay(_FROZEN, {"model": {"backbone": backbone}}, _frozen_budget(asked, backbone, sizes, gpus))
    else:
        family = asked.model.backbone.partition(".")[0]
        recipe = _PAPER.get(family, _PAPER["vgg16"])  # other backbones take the paper's shortest recipe
    if asked.model.backbone == "convnet":
        recipe = overlay(recipe, {"model": {"weights": "random", "image_size": 32}})
    if asked.method != "pac":
        recipe = overlay(recipe, {"pretext": "none"})

    model = validate(overlay(recipe, request)).model
    margin = 1 if frozen else 8 / 7
    stored = 256 if model.image_size == 227 and not frozen else round(model.image_size * margin)
    settings = validate(
        overlay(recipe, {"gpus": gpus, "processes": max(1, gpus), "model": {"stored_size": stored}}, request)
    )
    if settings.model.stored_size < settings.model.image_size:
        raise UserError(f"model.stored_size must be at least model.image_size, which is {settings.model.image_size}.")
    if settings.gpus and settings.processes != settings.gpus:
        raise UserError("On GPUs there is one process for each. Set gpus, and leave processes out.")
    return settings, _describe(settings, sizes.images)


def _frozen_budget(asked: Settings, backbone: str, sizes: Sizes, gpus: int) -> Tree:
    size = _FAST_SIZE
    if asked.preset != "fast":
        size = next(size for size, most in _CPU_SIZES.items() if gpus or sizes.images <= most)
    if "patch14" not in backbone:
        size = 32 * round(size / 32)
    strong_images = 4096 if gpus else 128 if asked.preset == "fast" else 256
    consistency: Tree = {"alignment": 0.5} if sizes.classes >= _MANY_CLASSES else {}
    if sizes.unlabeled < _FEW_PER_CLASS * sizes.classes:
        consistency = {"smoothing": 0.5, "neighbours": 3}
    return {
        "model": {"image_size": size},
        "frozen": {"strong_images": strong_images},
        "train": {"steps": max(400, sizes.images // 10, 10 * sizes.classes)},  # every image and label, many times
        "consistency": consistency,
    }


def _describe(settings: Settings, images: int) -> str:
    model = settings.model
    pretraining = (
        "" if settings.pretext == "none" else f"{settings.pretrain.steps:,} steps of {settings.pretext}, then "
    )
    finetuning = f", then {settings.finetune.steps:,} that fine-tune the backbone" if settings.finetune.steps else ""
    hardware = {0: "the CPU", 1: "a GPU"}.get(settings.gpus or 0, f"{settings.gpus} GPUs")
    return (
        f"Preset {settings.preset}, for {images:,} images on {hardware}: "
        f"{model.backbone} at {model.image_size} px, {'frozen under an adapter' if model.frozen else 'trained whole'}; "
        f"{pretraining}{settings.train.steps:,} steps of {settings.method.upper()}{finetuning}."
    )

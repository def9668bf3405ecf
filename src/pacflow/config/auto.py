"""The presets `auto` and `fast`: the recipe of each candidate, and what is left for the images to decide."""

import math
from typing import NamedTuple

from pacflow.config.request import SettingsDict, flatten, overlay
from pacflow.config.settings import NETWORK_SECTIONS, Settings, StartSettings

SMALL_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
LARGE_BACKBONE = "vit_base_patch14_dinov2.lvd142m"
SMALL_NETWORK, LARGE_NETWORK = "resnet18_3stage", "resnet34_3stage"
INVARIANCES = ("flip", "turn", "color")

_ADAPTER_LOOP = {
    "optimizer": "adamw",
    "schedule": "cosine",
    "batch_size": 64,
    "learning_rate": 0.001,
    "head_learning_rate": 0.003,
    "weight_decay": 0.01,
}
_FROZEN: SettingsDict = {
    "pretext": "none",
    "replicas": 3,
    "model": {"frozen": True, "bf16": True},
    "frozen": {"whiten": 0.05},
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
        "sharpen": 3,
        "refinements": 12,
        "smoothing": 0.75,
        "relabelings": 3,
    },
}
# The most images that each size suits, so that a laptop's pass over them stays under a quarter of an hour.
_CPU_SIZES = {224: 10_000, 168: 20_000, 126: math.inf}
_FAST_SIZE = 154  # at 126 px, thin lines vanish and sketches lose five points
_FINETUNING_STEPS = 1000
# What one core takes for an image in float32, best model first.
_SECONDS_AN_IMAGE = {
    (LARGE_BACKBONE, 224): 0.42,
    **{(SMALL_BACKBONE, size): 0.11 * (size / 224) ** 2 for size in (224, 168, _FAST_SIZE, 126, 98)},
}
_FROZEN_SHARE = 0.5  # of --minutes

_NETWORK_LOOP = {
    "optimizer": "adamw",
    "schedule": "cosine",
    "ramp_share": 0.1,
    "learning_rate": 0.0007,
    "head_learning_rate": 0.002,
    "weight_decay": 0.05,
}
_NETWORK: SettingsDict = {
    "model": {"temperature": 0.1, "bf16": True},
    "augment": {"recolor": 0.5, "cutout": 0},
    "pretrain": _NETWORK_LOOP,
    "train": {**_NETWORK_LOOP, "validate_every": 100},
    "consistency": {
        "threshold": 0.7,
        "weight": 2,
        "label_smoothing": 0.1,
        "hard": True,
        "one_pass": True,
    },
}
UNMEASURED = {"flip": False, "recolor": 0}  # what some classes do not survive, where nothing has tried it
_NETWORK_SIZE = 64
_FLOAT32_SCALE = 0.75
_FEWEST_STEPS = 300

_OWN_STEPS, _OWN_GIGAFLOPS = 400, 0.3  # on a CPU, for a network of that cost: a ResNet-18 at 64 px
_OWN_STEPS_ON_A_GPU, _FEWEST_OWN_STEPS, _USUAL_MINUTES = 2000, 30, 5


class Cost(NamedTuple):
    """What a network's recipe follows from."""

    gigaflops: float  # for one image
    has_batch_norm: bool


class Sizes(NamedTuple):
    images: int
    unlabeled: int
    classes: int


def frozen_recipe(asked: Settings, sizes: Sizes, gpus: int, cores: int) -> SettingsDict:
    is_fast, is_given = asked.preset == "fast", "backbone" in asked.model.model_fields_set
    backbone = LARGE_BACKBONE if gpus and not is_fast else SMALL_BACKBONE
    size = _FAST_SIZE if is_fast else next(size for size, most in _CPU_SIZES.items() if gpus or sizes.images <= most)
    if asked.minutes and not gpus:
        affordable = _FROZEN_SHARE * 60 * asked.minutes * cores / sizes.images
        options = [option for option in _SECONDS_AN_IMAGE if not is_fast or option[1] <= _FAST_SIZE]
        backbone, size = next((each for each in options if _SECONDS_AN_IMAGE[each] <= affordable), options[-1])
    backbone = asked.model.backbone if is_given else backbone
    return overlay(
        _FROZEN,
        {
            "model": {
                "backbone": backbone,
                "image_size": size if "patch14" in backbone else 32 * round(size / 32),
                "layers": 4 if backbone in (SMALL_BACKBONE, LARGE_BACKBONE) else 1,
            },
            "frozen": {"strong_images": 4096 if gpus else 128 if is_fast else 256},
            "train": {"steps": max(300, sizes.images // 10, 10 * sizes.classes)},  # every image and label, many times
            "consistency": {
                # Among many classes, confusion explains small differences in size. Between two, nothing does.
                "alignment": round(max(0, 1 - 2 / max(1, sizes.classes)), 2),
                # Or most of an image's neighbours would be of other classes.
                "neighbours": max(2, min(10, sizes.unlabeled // max(1, 3 * sizes.classes))),
            },
            "finetune": {"steps": _FINETUNING_STEPS if gpus and not is_fast else 0},
        },
    )


def network_recipe(asked: Settings, request: SettingsDict, sizes: Sizes, gpus: int) -> SettingsDict:
    """A user who names a model or a method gets that one, and no second candidate unless they ask for it."""
    is_open = asked.preset == "auto" and asked.method == "pac" and not asked.auxiliary and not asked.needs_pixels
    is_asked = "enabled" in asked.network.model_fields_set
    is_enabled = asked.network.enabled if is_asked else is_open and not asked.model.model_fields_set
    if not (is_enabled or asked.start.model):
        return {}
    size = asked.network.model.image_size if "image_size" in asked.network.model.model_fields_set else _NETWORK_SIZE
    more_steps = 4000 if gpus else min(800, 200 + sizes.images // 6)
    budget = {
        "enabled": is_enabled,
        # Two classes are often very uneven. Among more, a class that is seldom guessed has mostly lost its images.
        "consistency": {"balance": round(1 - 2 / max(2, sizes.classes) ** 2, 2)},
        "model": {"backbone": LARGE_NETWORK if gpus else SMALL_NETWORK, "image_size": size, "stored_size": size},
        # A short training cannot make up for what strong changes hide, such as where in the image something is.
        "augment": ({"padding": 0.1, "reach": 0.5} if gpus else {"padding": 0.04, "reach": 0.2})
        | ({} if is_enabled else UNMEASURED),
        "pretrain": {"steps": 1000 if gpus else 50, "batch_size": 32 if gpus else 6},
        "train": {"steps": 2000 if gpus else 300, "batch_size": 32 if gpus else 12},
        "more_steps": 0 if "steps" in asked.train.model_fields_set else more_steps,
    }
    followed = {name: request[name] for name in ("pretext", *NETWORK_SECTIONS) if name in request and name != "model"}
    return {"replicas": _FROZEN["replicas"], "network": overlay(_NETWORK, budget, followed)}


def own_recipe(cost: Cost, gpus: int, minutes: float | None) -> SettingsDict:
    """For the user's own network, or a student. On a CPU one that costs four times as much gets half the steps."""
    steps = _OWN_STEPS_ON_A_GPU if gpus else _OWN_STEPS * min(1, _OWN_GIGAFLOPS / max(cost.gigaflops, 1e-6)) ** 0.5
    count = max(_FEWEST_OWN_STEPS, round(steps * (minutes or _USUAL_MINUTES) / _USUAL_MINUTES))
    # Transformers, and other networks without BatchNorm, forget at the rate that suits a ResNet.
    rate = StartSettings().learning_rate / (1 if cost.has_batch_norm else 6)
    return {"start": {"steps": count, "teaching_steps": 2 * count, "learning_rate": rate}}


def network_sizes(settings: Settings) -> list[int]:
    return [_NETWORK_SIZE, 128, 224] if settings.gpus else [_NETWORK_SIZE, 96, 128]


def trained_size(settings: Settings, needed: int, in_bf16: bool) -> int:
    """A CPU's step takes over twice as long in float32. Fewer pixels cost less accuracy than fewer steps would."""
    return needed if settings.gpus or in_bf16 else round(_FLOAT32_SCALE * needed)


def scaled_steps(settings: Settings, size: int) -> dict[str, int]:
    """On a CPU, larger images get fewer steps, which take the same time."""
    network = settings.network
    steps = {
        "pretrain.steps": network.pretrain.steps,
        "train.steps": network.train.steps,
        "more_steps": network.more_steps,
    }
    factor = 1 if settings.gpus else min(1, _NETWORK_SIZE / size) ** 2
    return {f"network.{key}": math.ceil(factor * count) for key, count in steps.items()}


def shared_steps(total: float) -> dict[str, int]:
    """Among pretraining, the two trials, and the two stages that follow them."""
    shares = {"pretrain.steps": 0.03, "train.steps": 0.135, "more_steps": 0.35}
    return {f"network.{key}": math.ceil(share * max(total, _FEWEST_STEPS)) for key, share in shares.items()}


def left_open(settings: Settings, request: SettingsDict) -> list[str]:
    """The settings that the images and the clock decide, once the images have been read."""
    if not settings.network.enabled:
        return []
    given = {key for key, _ in flatten(request)}
    followed = [
        *(f"augment.{name}" for name in INVARIANCES),
        "augment.recolor",
        "pretext",
        "pretrain.steps",
        "train.steps",
    ]
    keys = [f"augment.{name}" for name in INVARIANCES] + [f"network.{key}" for key in followed if key not in given]
    if "train.steps" not in given:
        keys.append("network.more_steps")
    if not any(key.startswith("network.model.") for key in given):
        keys += ["network.model.image_size", "network.model.stored_size"]
    return [key for key in keys if key not in given]

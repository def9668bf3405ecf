"""Named recipes, and the one place where what the user left open is decided."""

from pacflow.config.auto import Sizes, frozen_recipe, network_recipe
from pacflow.config.datasets import DATASETS
from pacflow.config.declarations import declaration
from pacflow.config.request import SettingsDict, overlay, validate
from pacflow.config.settings import NetworkSettings, Settings, StartSettings
from pacflow.errors import UserError

PAPER_WEIGHTS = {"resnet34": "resnet34.tv_in1k", "vgg16": "vgg16.tv_in1k"}

_PAPER: dict[str, SettingsDict] = {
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
_SHORT_RUN = 5000  # steps, below which the published ramps and warm-ups would never end, and are shortened to match


def with_data_defaults(request: SettingsDict) -> SettingsDict:
    """What the preset decides before the inputs are listed. The paper trains on every label and every image."""
    paper = {"data": {"holdout_share": 0, "max_unlabeled": 100_000}}  # more than any of its data sets has
    return overlay(paper, request) if request.get("preset") == "paper" else request


def resolve(request: SettingsDict, sizes: Sizes, gpus: int, cores: int = 2) -> tuple[Settings, str]:
    """The full settings for a request, and a sentence that says what was chosen."""
    asked = validate(request)
    given = asked.model.model_fields_set
    from_scratch = asked.model.weights == "random" or asked.model.backbone == "convnet"
    could_freeze = asked.preset != "paper" and not from_scratch and not asked.needs_pixels
    frozen = asked.model.frozen if "frozen" in given else could_freeze
    recipe = frozen_recipe(asked, sizes, gpus, cores) if frozen else _paper_recipe(asked)
    if asked.model.backbone == "convnet":
        recipe = overlay(recipe, {"model": {"weights": "random", "image_size": 32}})
    if asked.method != "pac":
        recipe = overlay(recipe, {"pretext": "none"})

    if (perturbation := asked.consistency.perturbation) in ("randaugment", "jitter"):
        recipe = overlay(recipe, {"augment": {name: name == perturbation for name in ("randaugment", "jitter")}})

    recipe = overlay(recipe, network_recipe(asked, request, sizes, gpus))
    so_far = validate(overlay(recipe, request))
    model, recipe = so_far.model, overlay(recipe, _ramps(so_far))
    margin = 1 if frozen else 8 / 7
    stored = 256 if model.image_size == 227 and not frozen else round(model.image_size * margin)
    settings = validate(
        overlay(recipe, {"gpus": gpus, "processes": max(1, gpus), "model": {"stored_size": stored}}, request)
    )
    _refuse_contradictions(settings)
    return settings, describe(settings, sizes.images)


def _refuse_contradictions(settings: Settings) -> None:
    method = settings.method.upper()
    if settings.needs_pixels and settings.model.frozen:
        raise UserError(f"{'VAT' if settings.uses_vat else method} changes pixels, so model.frozen must be false.")
    if declaration(settings.method).needs_source and not settings.data.source:
        raise UserError(f"{method} needs source images. Give --source, or choose another --method.")
    if settings.method in ("cr", "pac") and "consistency" in settings.auxiliary:
        raise UserError(f"{method} is consistency training already. Take consistency out of auxiliary.")
    if settings.model.stored_size < settings.model.image_size:
        raise UserError(f"model.stored_size must be at least model.image_size, which is {settings.model.image_size}.")
    if settings.model.layers > 1 and not (settings.model.frozen and settings.model.backbone.startswith("vit_")):
        raise UserError("model.layers above 1 needs a frozen vision transformer. Leave it out.")
    if settings.minutes and not settings.model.frozen:
        raise UserError("--minutes cannot shorten a recipe that trains the whole backbone. Set train.steps instead.")
    if settings.start.model and not (settings.model.frozen and settings.replicas):
        raise UserError(
            "--from weighs your model against a frozen backbone, by their replicas. Use the preset auto or fast, or "
            "start another recipe from your weights with --backbone and --weights."
        )
    if settings.network.enabled:
        if not settings.replicas or settings.network.model.frozen:
            raise UserError("network.enabled needs replicas above 0, and network.model.frozen false.")
        alone = {"network": NetworkSettings(), "start": StartSettings(), "minutes": None}
        _refuse_contradictions(settings.of_network().model_copy(update=alone))
    if settings.gpus and settings.processes != settings.gpus:
        raise UserError("On GPUs there is one process for each. Set gpus, and leave processes out.")


def _paper_recipe(asked: Settings) -> SettingsDict:
    family = asked.model.backbone.partition(".")[0]
    recipe = _PAPER.get(family, _PAPER["vgg16"])  # other backbones take the paper's shortest recipe
    recipe = overlay(
        recipe | declaration(asked.pretext).paper_recipe(family), declaration(asked.method).paper_recipe(family)
    )
    if dataset := DATASETS.get(asked.data.dataset or ""):
        recipe = overlay(recipe, {"train": {"steps": dataset.steps_by_method.get(asked.method, dataset.steps)}})
    return recipe


def _ramps(settings: Settings) -> SettingsDict:
    steps = settings.train.steps
    return {kind.key: kind.for_short_run(steps) for kind in settings.sections_read("train") if steps < _SHORT_RUN}


def describe(settings: Settings, images: int) -> str:
    hardware = {0: "the CPU", 1: "a GPU"}.get(settings.gpus or 0, f"{settings.gpus} GPUs")
    rival = f" It is weighed against {settings.network.model.backbone}, trained whole." * settings.network.enabled
    if start := settings.start.model:
        rival += f" {start} is fine-tuned too{', and its architecture is kept' * settings.start.keep_architecture}."
    return f"Preset {settings.preset}, for {images:,} images on {hardware}: {describe_training(settings)}.{rival}"


def describe_training(settings: Settings) -> str:
    model = settings.model
    pretraining = (
        "" if settings.pretext == "none" else f"{settings.pretrain.steps:,} steps of {settings.pretext}, then "
    )
    finetuning = f", then {settings.finetune.steps:,} that fine-tune the backbone" if settings.finetune.steps else ""
    method = declaration(settings.method).title or settings.method.upper()
    method += "".join(f" with {name}" for name in [*settings.auxiliary, *(["VAT"] if settings.uses_vat else [])])
    return (
        f"{model.backbone} at {model.image_size} px, {'frozen under an adapter' if model.frozen else 'trained whole'}; "
        f"{pretraining}{settings.train.steps:,} steps of {method}{finetuning}"
    )

"""Every setting. The defaults here are the paper's; a preset overlays them, and the user overlays the preset."""

import operator
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from pacflow.config.datasets import DatasetName
from pacflow.config.declarations import declaration
from pacflow.config.method_settings import ConsistencySettings, MethodSettings, VatSettings
from pacflow.config.section import Section

Preset = Literal["auto", "fast", "paper"]
# `settings_class` adds the names, and the sections, that other methods declare.
Method = Literal["pac", "cr", "s+t"]
Pretext = Literal["rotation", "none"]
Stage = Literal["pretrain", "train", "finetune"]
INPUTS = ("source", "labeled", "unlabeled", "target", "validation", "test")
LOCATIONS = {f"data.{name}" for name in (*INPUTS, "root")}
NETWORK_SECTIONS = ("model", "augment", "pretrain", "train", "consistency")
NAME = r"^\w[\w .+-]{0,99}$"
POLICY = ("gate", "retrain")  # the sections that belong to a name, and outlast a run
Locations = str | list[str] | None


def each_of(value: Any) -> list[Any]:
    """Of a setting that takes one value or several."""
    return value if isinstance(value, list) else [value]


class TableSettings(Section):
    """How to read label files."""

    root: str | None = Field(None, description="The folder that the paths in label files start from.")
    path_column: str | None = Field(None, description="The column of a table that names the images.")
    label_column: str | None = Field(None, description="The column of a table that holds the labels.")
    group_column: str | None = Field(None, description="The column that says which images belong together (group).")
    class_map: list[str] = Field([], description="Classes to rename or merge, as OLD=NEW. OLD= leaves one out.")

    @field_validator("class_map", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        entries = each_of(value)
        if odd := [entry for entry in entries if "=" not in str(entry)]:
            raise ValueError(f"data.class_map has {odd[0]!r}, but wants OLD=NEW")
        return entries


class DataSettings(TableSettings):
    source: Locations = Field(None, description="Labelled images of the old domain.")
    labeled: Locations = Field(None, description="The few labelled images of the new domain.")
    unlabeled: Locations = Field(None, description="Unlabelled images of the new domain.")
    validation: Locations = Field(None, description="Labelled target images that choose the stopping point.")
    test: Locations = Field(None, description="Labelled target images that are only ever reported on.")
    target: Locations = Field(None, description="A fully labelled target to split, in place of labeled and unlabeled.")
    shots: int = Field(3, ge=0, description="Labelled images a class to draw from the target.")
    validation_shots: int = Field(0, ge=0, description="Validation images a class to draw from the target.")
    test_share: float = Field(0.2, ge=0, lt=1, description="Share of the rest of the target to hold out.")
    dataset: DatasetName | None = Field(None, description="office31, office-home, domainnet or visda17, at data.root.")
    source_domain: str | None = Field(None, description="The data set's source domain, or none.")
    target_domain: str | None = Field(None, description="The data set's target domain.")
    confined_to: list[str] = Field([], description="If given, no file outside these folders is read. The page sets it.")
    new_classes: list[str] = Field([], description="Target classes that are new, though named much like source ones.")
    max_unreadable_share: float = Field(0.05, ge=0, le=1, description="Share of an input that may be unreadable.")
    max_unlabeled: int = Field(20_000, ge=0, description="The most unlabelled images to use; 0 for no limit.")
    half_life_days: float = Field(7, gt=0, description="Past that limit, the age at which an image's chance halves.")
    near_duplicates: bool = Field(True, description="Keep copies and video frames on one side of a split or holdout.")
    intensity_range: list[float] | None = Field(
        None, description="Black and white in images of over 8 bits; two more numbers give the source its own."
    )
    holdout_share: float = Field(0.3, ge=0, lt=1, description="Share of further labels that only the gate may read.")
    holdout_after: int = Field(5, ge=1, description="Labelled target images of each class that always train.")

    @field_validator("intensity_range")
    @classmethod
    def _rises(cls, value: list[float] | None) -> list[float] | None:
        if value and (len(value) not in (2, 4) or any(map(operator.ge, value[::2], value[1::2]))):
            raise ValueError("data.intensity_range wants a low and a high value, such as [0, 4095]")
        return value

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if self.dataset:
            if not (self.root and self.target_domain):
                raise ValueError("data.dataset needs data.root and data.target_domain")
            return self
        if self.target and (self.labeled or self.unlabeled):
            raise ValueError("give either --target, or --labeled and --unlabeled, but not both")
        if not self.target and not self.unlabeled:
            raise ValueError("give the target images with --labeled and --unlabeled, or with --target")
        for name in "shots", "validation_shots", "test_share":
            if not self.target and getattr(self, name) != DataSettings.model_fields[name].default:
                raise ValueError(f"data.{name} draws from --target, which was not given")
        return self

    @property
    def has_labels(self) -> bool:
        return bool(self.dataset or self.source or self.labeled or (self.target and self.shots))

    def locations(self) -> dict[str, list[str]]:
        return {name: each_of(given) for name in INPUTS if (given := getattr(self, name))}


class ModelSettings(Section):
    backbone: str = Field("resnet34", description="alexnet, vgg16, resnet34, convnet or any timm model.")
    weights: str = Field("pretrained", description="pretrained, random, or a weights file.")
    frozen: bool = Field(False, description="Keep the backbone fixed, cache its features and train an adapter on them.")
    layers: int = Field(1, ge=1, le=6, description="Depths of a frozen vision transformer that give features.")
    bf16: bool = Field(False, description="Run the backbone in bfloat16 on a CPU that has instructions for it.")
    image_size: int = Field(224, ge=8, le=1024, description="Side of the backbone's input, in pixels.")
    stored_size: int = Field(256, ge=8, le=1200, description="Side that images are decoded to, before cropping.")
    adapter_width: int = Field(128, ge=1, description="Hidden width of the adapter over a frozen backbone.")
    head_width: int = Field(0, ge=0, description="Width of the head's hidden layer; 0 for none.")
    temperature: float = Field(0.05, gt=0, description="The head's logits are divided by this.")


class AugmentSettings(Section):
    flip: bool = Field(True, description="Mirror images. Turn off for digits and text.")
    turn: bool = Field(False, description="Give images quarter turns. Suits those that have no upright.")
    padding: float = Field(0.0, ge=0, le=0.5, description="Mirrored border to crop from, as a share of the side.")
    geometry: bool = Field(True, description="Rotate, shear and shift.")
    reach: float = Field(1.0, gt=0, le=1, description="How far to rotate, shear, shift and darken; 1 is 27° or 27%.")
    color: bool = Field(
        True, description="Change hue and saturation, solarise, equalise. Turn off if colour is a clue."
    )
    recolor: float = Field(0.0, ge=0, le=1, description="Chance of any hue at all, and half as often of a negative.")
    tone: bool = Field(True, description="Change brightness, contrast and sharpness, and posterise.")
    cutout: float = Field(16 / 224, ge=0, le=1, description="Side of the grey square, as a share of the image's.")
    randaugment: bool = Field(True, description="Use RandAugment in the strong view.")
    jitter: bool = Field(True, description="Use colour jitter in the strong view.")


class FrozenSettings(Section):
    strong_images: int = Field(256, ge=0, description="Images whose augmented view goes through the backbone.")
    rotated_images: int = Field(128, ge=1, description="Images of each domain whose turns go through the backbone.")
    blend: float = Field(0.7, ge=0, lt=1, description="How much of another image's features a strong view takes on.")
    whiten: float = Field(0.2, ge=0, le=0.5, description="How far to even out the target's variance; 0.5 is fully.")


class LoopSettings(Section):
    steps: int = Field(10_000, ge=1, description="Training steps.")
    batch_size: int = Field(24, ge=1, description="Source images a step; the other batches follow from it.")
    optimizer: Literal["sgd", "adamw"] = Field("sgd", description="SGD with Nesterov momentum 0.9, or AdamW.")
    learning_rate: float = Field(0.001, ge=0, description="For the backbone or the adapter.")
    head_learning_rate: float = Field(0.01, gt=0, description="For the head, and fc6 and fc7 of AlexNet and VGG.")
    weight_decay: float = Field(0.0005, ge=0, description="On every trained weight.")
    ramp_share: float = Field(0.0, ge=0, lt=1, description="Share of the steps over which the rates rise from 0.")
    schedule: Literal["inverse", "cosine"] = Field("inverse", description="(1 + step / 10000)^-0.75, or a cosine to 0.")


class PretrainSettings(LoopSettings):
    domains: Literal["both", "target"] = Field("both", description="Whose images to pretrain on.")


class TrainSettings(LoopSettings):
    validate_every: int = Field(500, ge=1, description="Steps between checks on the validation images.")


class FinetuneSettings(TrainSettings):
    steps: int = Field(0, ge=0, description="Steps that train a frozen backbone itself, after its adapter; 0 for none.")
    share: float = Field(1 / 3, gt=0, le=1, description="Share of the backbone's weights to train, from its end.")


class NetworkSettings(Section):
    """The second candidate of `auto`. Its sections are those of the first, which it also follows where they are set."""

    enabled: bool = Field(False, description="Also train a small network whole, and keep the better model.")
    pretext: Pretext = Field("rotation", description="Its pretraining: rotation, moco, simsiam or none.")
    more_steps: int = Field(
        0, ge=0, description="Steps after its trial, if it may still win; twice as many if it leads."
    )
    model: ModelSettings = ModelSettings()
    augment: AugmentSettings = AugmentSettings()
    pretrain: PretrainSettings = PretrainSettings()
    train: TrainSettings = TrainSettings()
    consistency: ConsistencySettings = ConsistencySettings()


class StartSettings(Section):
    """The user's own model. It is fine-tuned with the augmentation and consistency of the section `network`."""

    model: str | None = Field(None, description="A model to adapt: a name, a models:/ URI or an exported folder.")
    keep_architecture: bool = Field(False, description="Register that same network, taught by the best candidate.")
    steps: int = Field(300, ge=1, description="Steps that fine-tune it. A costlier network gets fewer.")
    teaching_steps: int = Field(300, ge=1, description="Steps in which it learns from the best candidate.")
    learning_rate: float = Field(0.0003, gt=0, description="For its backbone; a sixth of this if it has no BatchNorm.")


class GateSettings(Section):
    unverified: Literal["evidence", "wait", "promote"] = Field(
        "evidence",
        description="With a small holdout: go by other evidence, wait for a person, or promote unless it does harm.",
    )
    min_holdout: int = Field(100, ge=1, description="Holdout images from which on a challenger must prove itself.")
    significance: float = Field(0.05, gt=0, lt=0.5, description="The chance of promoting a challenger no better.")


class RetrainSettings(Section):
    min_changes: int = Field(1, ge=1, description="New, changed or deleted files that make retraining worth while.")
    reuse_share: float = Field(0.5, gt=0, le=1, description="Share of images in common at which pretraining is reused.")
    keep_versions: int = Field(3, ge=0, description="Newest versions whose cached work stays; 0 for all.")


class Settings(Section):
    name: str = Field("pacflow", pattern=NAME, description="Names the model and its experiment.")
    preset: Preset = Field("auto", description="auto, fast or paper.")
    method: Method = Field("pac", description="pac, cr (consistency alone), s+t (labels alone) or a rival.")
    pretext: Pretext = Field("rotation", description="Pretraining: rotation, moco, simsiam or none.")
    auxiliary: list[Literal["consistency", "rotation"]] = Field([], description="Losses to add to the method's own.")
    seed: int = Field(0, ge=0, lt=2**31, description="Decides the split, the batches and every random weight.")
    minutes: float | None = Field(None, gt=0, le=10_000, description="About how long a run may take.")
    replicas: int = Field(0, ge=0, le=10, description="Copies trained without some labels, to estimate accuracy.")
    gpus: int | None = Field(None, ge=0, description="GPUs to train on; by default one, if there is any.")
    processes: int = Field(1, ge=1, description="Processes that share each batch; by default one for each GPU.")
    nodes: int = Field(1, ge=1, description="Machines that train together on a cluster, each with that many GPUs.")
    cuda_graphs: bool = Field(True, description="On a GPU, record the step once and replay it.")
    checkpoint_seconds: float = Field(120, ge=0, description="Time between checkpoints.")
    data: DataSettings
    model: ModelSettings = ModelSettings()
    augment: AugmentSettings = AugmentSettings()
    frozen: FrozenSettings = FrozenSettings()
    pretrain: PretrainSettings = PretrainSettings()
    train: TrainSettings = TrainSettings()
    finetune: FinetuneSettings = FinetuneSettings()
    consistency: ConsistencySettings = ConsistencySettings()
    network: NetworkSettings = NetworkSettings()
    start: StartSettings = StartSettings()
    vat: VatSettings = VatSettings()
    gate: GateSettings = GateSettings()
    retrain: RetrainSettings = RetrainSettings()

    @field_validator("auxiliary", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [name for name in value.replace(",", " ").split() if name != "none"] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_something_to_learn_from(self) -> Self:
        if not (self.data.has_labels or self.start.model):
            raise ValueError("give some labelled images with --source or --labeled, or a model with --from")
        if self.start.keep_architecture and not self.start.model:
            raise ValueError("--keep-architecture needs --from, which names the model whose architecture is kept")
        return self

    @property
    def uses_vat(self) -> bool:
        return self.method in ("cr", "pac") and self.consistency.perturbation == "vat"

    @property
    def needs_pixels(self) -> bool:
        return declaration(self.method).needs_pixels or self.uses_vat

    def section[Own: MethodSettings](self, kind: type[Own]) -> Own:
        return getattr(self, kind.key)

    def sections_read(self, stage: Stage) -> list[type[MethodSettings]]:
        """By this stage's method or pretext task."""
        if stage == "pretrain":
            return list(declaration(self.pretext).sections)
        names = [self.method, *declaration(self.method).builds_on(self), *self.auxiliary]
        return [*(kind for name in names for kind in declaration(name).sections), *[VatSettings] * self.uses_vat]

    def options(self, stage: Stage) -> dict[str, Any]:
        return self.model_dump(include={kind.key for kind in self.sections_read(stage)})

    def in_use(self) -> dict[str, Any]:
        """Every setting but those of other methods."""
        found = self.model_dump(exclude={name for name, value in self if isinstance(value, MethodSettings)})
        for candidate in reversed(self.candidates()):
            found |= candidate.options("pretrain")
        found |= self.options("train")
        if self.start.model:
            return found
        del found["start"]
        return found | ({} if self.network.enabled else {"network": {"enabled": False}})

    @property
    def adapts(self) -> bool:
        """Whether the unlabelled images have any say in the model."""
        return self.method != "s+t" or self.pretext != "none" or bool(self.auxiliary)

    def trains_backbone(self, stage: Stage) -> bool:
        return stage == "finetune" or not self.model.frozen

    def finetuning(self) -> "Settings":
        """The method goes on where it left off, under the fine-tuning loop's settings."""
        # Its head's guesses are better than a fresh start from the labels would be.
        changes = {"warmup_share": 0.0, "labeled_view": "strong", "refinements": 0}
        consistency = self.consistency.model_copy(update=changes)
        return self.model_copy(update={"train": self.finetune, "consistency": consistency})

    def baseline(self) -> "Settings":
        return self.model_copy(update={"method": "s+t", "pretext": "none", "auxiliary": []})

    def candidates(self) -> list["Settings"]:
        """Of each candidate that has starting weights of its own."""
        return [self, self.of_network()] if self.network.enabled else [self]

    def of_network(self) -> "Settings":
        """Those of a run that trains only the second candidate."""
        own = {name: getattr(self.network, name) for name in ("pretext", *NETWORK_SECTIONS)}
        return self.model_copy(update={**own, "method": "pac", "auxiliary": [], "finetune": FinetuneSettings()})

    def of_own(self, architecture: str, image_size: int, stored_size: int, steps: int) -> "Settings":
        """Those that train the user's own network, or a student, whole."""
        network, rate = self.of_network(), self.start.learning_rate
        # On a feature map of one cell, a CPU's bfloat16 convolutions can give NaN gradients.
        sizes = {"image_size": image_size, "stored_size": stored_size, "bf16": image_size >= 64}
        model = ModelSettings.model_validate({"backbone": architecture, **sizes})
        train = network.train.model_copy(update={"steps": steps, "learning_rate": rate, "head_learning_rate": 3 * rate})
        return network.model_copy(update={"model": model, "train": train, "pretext": "none"})

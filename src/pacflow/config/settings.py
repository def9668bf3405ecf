"""Every setting. The defaults here are the paper's; a preset overlays them, and the user overlays the preset."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Preset = Literal["auto", "fast", "paper"]
Stage = Literal["pretrain", "train", "finetune"]
INPUTS = ("source", "labeled", "unlabeled", "target", "validation", "test")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DataSettings(Section):
    source: str | None = Field(None, description="Labelled images of the old domain.")
    labeled: str | None = Field(None, description="The few labelled images of the new domain.")
    unlabeled: str | None = Field(None, description="Unlabelled images of the new domain.")
    validation: str | None = Field(None, description="Labelled target images that choose the stopping point.")
    test: str | None = Field(None, description="Labelled target images that are only ever reported on.")
    target: str | None = Field(None, description="A fully labelled target to split, in place of labeled and unlabeled.")
    shots: int = Field(3, ge=0, description="Labelled images a class to draw from the target.")
    validation_shots: int = Field(0, ge=0, description="Validation images a class to draw from the target.")
    test_share: float = Field(0.2, ge=0, lt=1, description="Share of the rest of the target to hold out.")
    root: str | None = Field(None, description="The folder that the paths in label files start from.")
    new_classes: list[str] = Field([], description="Target classes that are new, though named much like source ones.")
    max_unreadable_share: float = Field(0.05, ge=0, le=1, description="Share of an input that may be unreadable.")

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if self.target and (self.labeled or self.unlabeled):
            raise ValueError("give either --target, or --labeled and --unlabeled, but not both")
        if not self.target and not self.unlabeled:
            raise ValueError("give the target images with --labeled and --unlabeled, or with --target")
        if not (self.source or self.labeled or (self.target and self.shots)):
            raise ValueError("give some labelled images with --source or --labeled")
        for name in "shots", "validation_shots", "test_share":
            if not self.target and getattr(self, name) != DataSettings.model_fields[name].default:
                raise ValueError(f"data.{name} draws from --target, which was not given")
        return self

    def locations(self) -> dict[str, str]:
        return {name: location for name in INPUTS if (location := getattr(self, name))}


class ModelSettings(Section):
    backbone: str = Field("resnet34", description="alexnet, vgg16, resnet34, convnet or any timm model.")
    weights: str = Field("pretrained", description="pretrained, random, or a weights file.")
    frozen: bool = Field(False, description="Keep the backbone fixed, cache its features and train an adapter on them.")
    image_size: int = Field(224, ge=8, le=1024, description="Side of the backbone's input, in pixels.")
    stored_size: int = Field(256, ge=8, le=1200, description="Side that images are decoded to, before cropping.")
    adapter_width: int = Field(128, ge=1, description="Hidden width of the adapter over a frozen backbone.")
    head_width: int = Field(0, ge=0, description="Width of the head's hidden layer; 0 for none.")
    temperature: float = Field(0.05, gt=0, description="The head's logits are divided by this.")


class AugmentSettings(Section):
    flip: bool = Field(True, description="Mirror images. Turn off for digits and text.")
    geometry: bool = Field(True, description="Rotate, shear and shift.")
    color: bool = Field(
        True, description="Change hue and saturation, solarise, equalise. Turn off if colour is a clue."
    )
    tone: bool = Field(True, description="Change brightness, contrast and sharpness, and posterise.")
    cutout: float = Field(16 / 224, ge=0, le=1, description="Side of the grey square, as a share of the image's.")
    randaugment: bool = Field(True, description="Use RandAugment in the strong view.")
    jitter: bool = Field(True, description="Use colour jitter in the strong view.")


class FrozenSettings(Section):
    strong_images: int = Field(256, ge=0, description="Images whose strong view goes through the backbone.")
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
    schedule: Literal["inverse", "cosine"] = Field("inverse", description="(1 + step / 10000)^-0.75, or a cosine to 0.")


class PretrainSettings(LoopSettings):
    domains: Literal["both", "target"] = Field("both", description="Whose images to pretrain on.")


class TrainSettings(LoopSettings):
    validate_every: int = Field(500, ge=1, description="Steps between checks on the validation images.")


class FinetuneSettings(TrainSettings):
    steps: int = Field(0, ge=0, description="Steps that train a frozen backbone itself, after its adapter; 0 for none.")
    share: float = Field(1 / 3, gt=0, le=1, description="Share of the backbone's weights to train, from its end.")


class ConsistencySettings(Section):
    threshold: float = Field(0.9, ge=0, le=1, description="Confidence that a pseudo-label must exceed.")
    weight: float = Field(1.0, ge=0, description="Of the consistency loss.")
    unlabeled_ratio: int = Field(2, ge=1, description="Unlabelled images a step, as a multiple of the batch size.")
    labeled_view: Literal["weak", "strong"] = Field("strong", description="How labelled images are shown.")
    warmup_share: float = Field(0.0, ge=0, lt=1, description="Share of the steps that use labelled images alone.")
    sharpen: float = Field(1.0, ge=1, description="Pseudo-labels are raised to this power; 1 leaves them as they are.")
    smoothing: float = Field(0.0, ge=0, lt=1, description="How much of a pseudo-label comes from similar images.")
    neighbours: int = Field(10, ge=1, description="Similar images that smoothing joins each image to.")
    alignment: float = Field(0.0, ge=0, le=1, description="How far smoothed labels even out nearly even classes.")
    relabelings: int = Field(6, ge=1, description="How many times smoothed pseudo-labels are worked out.")


class Settings(Section):
    name: str = Field("pacflow", pattern=r"^\w[\w .+-]{0,99}$", description="Names the model and its experiment.")
    preset: Preset = Field("auto", description="auto, fast or paper.")
    method: Literal["s+t", "cr", "pac"] = Field("pac", description="pac, cr (consistency alone) or s+t (labels alone).")
    pretext: Literal["rotation", "none"] = Field("rotation", description="The pretraining task.")
    seed: int = Field(0, ge=0, lt=2**31, description="Decides the split, the batches and every random weight.")
    gpus: int | None = Field(None, ge=0, description="GPUs to train on; by default one, if there is any.")
    processes: int = Field(1, ge=1, description="Processes that share each batch; by default one for each GPU.")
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

    @property
    def adapts(self) -> bool:
        """Whether the unlabelled images have any say in the model."""
        return self.method != "s+t" or self.pretext != "none"

    def trains_backbone(self, stage: Stage) -> bool:
        return stage == "finetune" or not self.model.frozen

    def finetuning(self) -> "Settings":
        """The method goes on where it left off, under the fine-tuning loop's settings."""
        consistency = self.consistency.model_copy(update={"warmup_share": 0.0, "labeled_view": "strong"})
        return self.model_copy(update={"train": self.finetune, "consistency": consistency})

    def baseline(self) -> "Settings":
        return self.model_copy(update={"method": "s+t", "pretext": "none"})

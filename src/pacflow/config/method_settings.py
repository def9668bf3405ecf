"""The settings of each method and pretext task, at their published values."""

from typing import Literal

from pydantic import Field

from pacflow.config.section import Section

Method = Literal["s+t", "ent", "mme", "dann", "cdan", "adr", "ape", "cdac", "biat", "cr", "pac", "adamatch", "sla"]
Pretext = Literal["rotation", "moco", "simsiam", "none"]
SECTIONS_READ: dict[str, tuple[str, ...]] = {
    "ent": ("entropy",),
    "mme": ("entropy",),
    "dann": ("adversary",),
    "cdan": ("adversary",),
    "biat": ("biat", "entropy", "vat"),
    "cr": ("consistency",),
    "pac": ("consistency",),
    **{name: (name,) for name in ("adr", "ape", "cdac", "adamatch", "sla", "consistency", "vat", "moco", "simsiam")},
}
OPTIONAL_SECTIONS = {section for sections in SECTIONS_READ.values() for section in sections}


class ConsistencySettings(Section):
    threshold: float = Field(0.9, ge=0, le=1, description="Confidence that a pseudo-label must exceed.")
    perturbation: Literal["both", "randaugment", "jitter", "vat"] = Field(
        "both", description="What predictions must survive: both, randaugment, jitter or vat."
    )
    weight: float = Field(1.0, ge=0, description="Of the consistency loss.")
    unlabeled_ratio: int = Field(2, ge=1, description="Unlabelled images a step, as a multiple of the batch size.")
    labeled_view: Literal["weak", "strong"] = Field("strong", description="How labelled images are shown.")
    warmup_share: float = Field(0.0, ge=0, lt=1, description="Share of the steps that use labelled images alone.")
    sharpen: float = Field(1.0, ge=1, description="Pseudo-labels are raised to this power; 1 leaves them as they are.")
    label_smoothing: float = Field(0.0, ge=0, lt=1, description="Share of a given label that goes to all classes.")
    hard: bool = Field(False, description="Learn each confident pseudo-label's likeliest class alone.")
    balance: float = Field(0.0, ge=0, le=1, description="How far to favour the classes that were lately guessed least.")
    one_pass: bool = Field(False, description="Put labelled and unlabelled images through the network together.")
    refinements: int = Field(0, ge=0, description="Rounds in which all the other images decide each pseudo-label.")
    smoothing: float = Field(0.0, ge=0, lt=1, description="How much of a pseudo-label comes from similar images.")
    neighbours: int = Field(10, ge=1, description="Similar images that smoothing joins each image to.")
    alignment: float = Field(0.0, ge=0, le=1, description="How far shared labels even out nearly even classes.")
    relabelings: int = Field(6, ge=1, description="How many times shared pseudo-labels are worked out.")


class VatSettings(Section):
    radius: float = Field(3.5, gt=0, description="Length of the adversarial change to a normalised 224 px image.")
    weight: float = Field(0.01, ge=0, description="Of the VAT loss.")
    probe: float = Field(0.1, gt=0, description="Length of the random change at which its direction is sought.")


class EntropySettings(Section):
    weight: float = Field(0.1, ge=0, description="Of the entropy term of ENT, MME and BiAT.")


class AdversarySettings(Section):
    weight: float = Field(1.0, ge=0, description="Of the domain loss of DANN and CDAN.")
    ramp_steps: int = Field(10_000, ge=1, description="Steps over which the reversed gradient grows to full strength.")


class AdrSettings(Section):
    dropout: float = Field(0.1, gt=0, lt=1, description="On the normalised features.")
    repeats: int = Field(4, ge=1, description="Updates of the features for each one of the head.")


class ApeSettings(Section):
    attraction: float = Field(10, ge=0, description="Weight of the discrepancy between labelled and unlabelled.")
    entropy_limit: float = Field(0.5, gt=0, description="Entropy, in nats, below which an image gets a pseudo-label.")
    perturbation: float = Field(10, ge=0, description="Weight of the perturbation loss.")
    radius: float = Field(25, gt=0, description="Length of the change to a normalised 224 px image.")


class CdacSettings(Section):
    threshold: float = Field(0.95, ge=0, le=1, description="Confidence that a pseudo-label must reach.")
    top: int = Field(5, ge=1, description="Images are alike if so many of their largest features are the same ones.")
    weight: float = Field(30, ge=0, description="Final weight of the agreement between two strong views.")
    ramp_steps: int = Field(20_000, ge=1, description="Steps over which that weight grows.")


class BiatSettings(Section):
    radius: float = Field(3.5, gt=0, description="Length of the changes to labelled images, as for VAT.")
    weight: float = Field(1.0, ge=0, description="Of each loss on changed labelled images.")


class AdaMatchSettings(Section):
    threshold: float = Field(0.9, ge=0, le=1, description="As a share of the mean confidence on source images.")
    unlabeled_ratio: int = Field(3, ge=1, description="Unlabelled images a step, as a multiple of the batch size.")


class SlaSettings(Section):
    base: Literal["s+t", "mme", "cdac"] = Field("mme", description="The method whose source labels are adapted.")
    share: float = Field(0.3, ge=0, le=1, description="How much of a source label comes from the target's centres.")
    sharpness: float = Field(0.6, gt=0, description="Distances to the centres are multiplied by this.")
    warmup_steps: int = Field(2000, ge=0, description="Steps of the base method alone.")
    every: int = Field(500, ge=1, description="Steps between updates of the centres.")


class MocoSettings(Section):
    queue: int = Field(4096, ge=1, description="Earlier keys that serve as negatives.")
    momentum: float = Field(0.999, ge=0, lt=1, description="Of the key network.")
    temperature: float = Field(0.05, gt=0, description="Similarities are divided by this.")


class SimSiamSettings(Section):
    width: int = Field(2048, ge=4, description="Of the projections; the predictor's hidden layer has a quarter of it.")

"""The base of every method's settings, and those of PAC itself at their published values."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from pacflow.config.section import Section


class MethodSettings(Section):
    key: ClassVar[str]  # the section's name

    @classmethod
    def for_short_run(cls, steps: int) -> dict[str, Any]:
        """Its ramps and warm-ups, for a run in which the published ones would never end."""
        return {}


class ConsistencySettings(MethodSettings):
    key = "consistency"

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


class VatSettings(MethodSettings):
    key = "vat"

    radius: float = Field(3.5, gt=0, description="Length of the adversarial change to a normalised 224 px image.")
    weight: float = Field(0.01, ge=0, description="Of the VAT loss.")
    probe: float = Field(0.1, gt=0, description="Length of the random change at which its direction is sought.")

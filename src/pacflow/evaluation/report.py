"""One self-contained HTML page about a run."""

from dataclasses import dataclass
from typing import Any

from pacflow.data.shards import Shards
from pacflow.evaluation import figures
from pacflow.evaluation.pages import template
from pacflow.evaluation.summary import CANDIDATE_TITLES, SET_TITLES
from pacflow.evaluation.thumbnails import thumbnail
from pacflow.evaluation.verdict import verdict

_THUMBNAIL = 128
_PAIRS = 5
_TODAY_TITLES = {
    "today_scored": "Target images whose labels never train",
    "today_labeled": "Labelled target images, which the new one has learnt",
    "today_source": "The old domain's training images",
}


@dataclass
class ReportContent:
    name: str
    recipe: str
    candidates: dict[str, dict[str, Any]]
    settings: dict[str, Any]  # by dotted key
    data: dict[str, Any]
    histories: dict[str, figures.History]  # by step
    evaluation: dict[str, Any]
    analysis: dict[str, Any]
    registration: dict[str, Any]
    gate: dict[str, Any]
    steps: dict[str, dict[str, Any]]


def render(content: ReportContent, pixels: Shards) -> str:
    evaluation, analysis = content.evaluation, content.analysis
    classes, chosen = evaluation["classes"], evaluation["choice"]["model"]
    scores = evaluation["sets"].get(evaluation["headline"])
    pairs = analysis["stages"]["adapted"]["pairs"]
    return template("report").render(
        **vars(content),
        verdict=verdict(evaluation, content.gate),
        titles=SET_TITLES | CANDIDATE_TITLES | _TODAY_TITLES,
        scores=scores,
        chosen=chosen,
        curves=_curves(content.histories),
        confusion=scores and figures.confusion(scores[chosen]["confusion"], classes),
        calibration=scores and figures.calibration(scores),
        separation=figures.separation(pairs, classes),
        least_separated=least_separated(pairs, classes),
        maps={
            stage: figures.feature_map(found["map"], analysis["map_labels"], analysis["map_source_images"], classes)
            for stage, found in analysis["stages"].items()
            if "map" in found
        },
        thumbnails=[
            figures.data_uri(thumbnail(row, _THUMBNAIL), "jpeg")
            for row in pixels.take([entry["image"] for entry in evaluation["least_certain"]])
        ],
    )


def least_separated(pairs: list[list[float | None]], classes: list[str]) -> list[tuple[float, str, str]]:
    return sorted(
        (distance, classes[row], classes[column])
        for row, distances in enumerate(pairs)
        for column, distance in enumerate(distances)
        if row < column and distance is not None
    )[:_PAIRS]


def _curves(histories: dict[str, figures.History]) -> list[tuple[str, str, str]]:
    train, baseline, pretrain = (histories.get(step, []) for step in ("train", "baseline", "pretrain"))
    pretrain = pretrain or histories.get("net-pretrain", [])
    losses = {"source": "loss_source", "labelled": "loss_labeled", "consistency": "loss_consistency"}
    charts = [
        (
            "Training loss",
            "How wrong the model is on what it trains on. It should fall and level off.",
            figures.curves(
                {**{label: (train, name) for label, name in losses.items()}, "baseline": (baseline, "loss_labeled")}
            ),
        ),
        (
            "Pseudo-label rate",
            "The share of unlabelled images that the model is sure enough of to learn from. It should rise.",
            figures.curves({"adapted": (train, "pseudo_label_rate")}, share=True),
        ),
        (
            "Validation accuracy",
            "Each model was kept as it was at its highest point.",
            figures.curves(
                {"baseline": (baseline, "validation_accuracy"), "adapted": (train, "validation_accuracy")}, share=True
            ),
        ),
        (
            "Fine-tuning loss",
            "After the adapter, the end of the backbone itself was trained.",
            figures.curves({label: (histories.get("finetune", []), name) for label, name in losses.items()}),
        ),
        (
            "The whole network's pseudo-label rate",
            "In its trial, and in the further steps that it got if it could still win.",
            figures.curves(
                {step: (histories.get(step, []), "pseudo_label_rate") for step in ("network", "network-2")}, share=True
            ),
        ),
        (
            "Your network's loss",
            "While it was fine-tuned, and while it learnt from the best candidate.",
            figures.curves({step: (histories.get(step, []), "loss") for step in ("own", "teach")}),
        ),
        (
            "Pretraining loss",
            "How wrong the features are on the pretext task. It should fall.",
            figures.curves({"loss": (pretrain, "loss")}),
        ),
        (
            "Rotation pretraining",
            "How often the model tells which way an image was turned. Guessing gives 25%.",
            figures.curves({domain: (pretrain, f"accuracy_{domain}") for domain in ("source", "target")}, share=True),
        ),
    ]
    return [(title, caption, chart) for title, caption, chart in charts if chart]

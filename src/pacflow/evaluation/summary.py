"""A run's results as the flat numbers that runs are compared by."""

from typing import Any

MEASURES = ("accuracy", "accuracy_low", "accuracy_high", "balanced_accuracy", "calibration_error")
ANALYSES = (
    "bhattacharyya",
    "bhattacharyya_raw",
    "proxy_a_distance",
    "nearest_source_accuracy",
    "nearest_labeled_accuracy",
)
SET_TITLES = {
    "held_out": "held-out images",
    "held_out_without_overlap": "held-out images, without the validation images",
    "unlabeled": "unlabelled training images",
    "unlabeled_without_overlap": "unlabelled training images, without those also given with a label",
    "validation": "validation images",
}
CANDIDATE_TITLES = {
    "baseline": "Baseline",
    "adapted": "Adapted backbone",
    "network": "Whole network",
    "own": "Your network, fine-tuned",
    "student": "Your network, taught",
}
FEWEST_MEASURED = 20  # labelled images. An accuracy on fewer is uncertain by over 20 points either way.


def candidate_metrics(weighed: dict[str, Any]) -> dict[str, float]:
    return {
        f"candidate/{name}/{'estimate' if measure == 'accuracy' else measure}": value
        for name, found in weighed["candidates"].items()
        for measure, value in found["estimate"].items()
    }


def evaluation_metrics(evaluation: dict[str, Any]) -> dict[str, float]:
    """Names without a prefix are the registered model's, on the most trustworthy images that have labels."""
    chosen = evaluation["choice"]["model"]
    metrics = {"changed_share": evaluation["changed_share"]} | candidate_metrics(evaluation)
    if own := evaluation["candidates"].get(evaluation["candidate"]):
        found = own["estimate"]
        metrics |= {"estimate": found["accuracy"], "estimate_low": found["low"], "estimate_high": found["high"]}
    if headline := evaluation["sets"].get(evaluation["headline"]):
        metrics |= {measure: headline[chosen][measure] for measure in MEASURES}
        metrics |= {f"{model}_accuracy": headline[model]["accuracy"] for model in ("baseline", "adapted")}
        metrics["gain"] = headline["gain"]
    for name, scores in evaluation["sets"].items():
        metrics |= {f"{name}/images": scores["adapted"]["images"], f"{name}/gain": scores["gain"]}
        for model in "baseline", "adapted":
            metrics |= {f"{name}/{model}_{measure}": scores[model][measure] for measure in MEASURES}
    return metrics


def analysis_metrics(analysis: dict[str, Any]) -> dict[str, float]:
    return {
        f"{measure}/{stage}": found[measure]
        for stage, found in analysis["stages"].items()
        for measure in ANALYSES
        if found[measure] is not None
    }


def gate_metrics(gate: dict[str, Any], has_accuracy: bool) -> dict[str, float]:
    """Without test labels, the holdout gives the headline accuracy."""
    metrics = {f"drift/{name}": value for name, value in (gate["drift"] or {}).items() if name != "classes"}
    if holdout := gate["holdout"]:
        metrics |= {f"holdout/{name}": value for name, value in holdout.items()}
        if not has_accuracy and holdout["images"] >= FEWEST_MEASURED:
            metrics |= {
                name: value for name, value in holdout.items() if name in (*MEASURES, "baseline_accuracy", "gain")
            }
    return metrics

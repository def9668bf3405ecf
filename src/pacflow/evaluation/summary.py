"""A run's results as the flat numbers that runs are compared by, and in a sentence."""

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
CANDIDATE_TITLES = {"baseline": "Baseline", "adapted": "Adapted backbone", "network": "Whole network"}
_POOR = 0.6  # of the way from guessing to always right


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
        if not has_accuracy:
            metrics |= {
                name: value for name, value in holdout.items() if name in (*MEASURES, "baseline_accuracy", "gain")
            }
    return metrics


def verdict(evaluation: dict[str, Any], holdout: dict[str, float] | None = None) -> tuple[str, str]:
    """Whether adaptation helped: a headline, and a sentence of evidence."""
    scores = evaluation["sets"].get(evaluation["headline"])
    own = evaluation["candidates"].get(evaluation["candidate"])
    if scores is None and own and not (holdout and _is_surer(holdout, own["estimate"])):
        return _estimated(own, len(evaluation["classes"]))
    if scores is None and holdout:
        return f"Right on {holdout['accuracy']:.1%} of the holdout", (
            f"The 95% interval is {holdout['accuracy_low']:.1%} to {holdout['accuracy_high']:.1%}, on "
            f"{holdout['images']:,} labelled images that never train. The baseline, which learns from the labels "
            f"alone, gets {holdout['baseline_accuracy']:.1%}."
        )
    if scores is None:
        return "Accuracy was not measured", (
            "No labelled test images were given, so every label went into training. To have accuracy measured, label "
            "other target images (200 give about ±5 points) and run again with --test DIR; training will be reused."
        )
    before, after = scores["baseline"], scores["adapted"]
    evidence = (
        f"The adapted model is right on {after['accuracy']:.1%} (95% interval {after['accuracy_low']:.1%} to "
        f"{after['accuracy_high']:.1%}) of {after['images']:,} {SET_TITLES[evaluation['headline']]}; the baseline, "
        f"which learns from the labels alone, on {before['accuracy']:.1%}."
    )
    if scores["p_value"] >= 0.05:
        return "Adaptation made no clear difference", evidence
    return f"Adaptation {'helped' if scores['gain'] > 0 else 'hurt'}: {100 * scores['gain']:+.1f} points", evidence


def _is_surer(holdout: dict[str, float], estimate: dict[str, float]) -> bool:
    return holdout["accuracy_high"] - holdout["accuracy_low"] <= 1.5 * (estimate["high"] - estimate["low"])


def _estimated(candidate: dict[str, Any], classes: int) -> tuple[str, str]:
    found = candidate["estimate"]
    span = f"{found['low']:.0%} to {found['high']:.0%}"
    basis = f"This is an estimate, not a measurement: retrained copies agree on {found['agreement']:.0%} of the images"
    if found["checked"]:
        basis += f", and get {found['right']:,} of {found['checked']:,} labels right that they had not seen."
    else:
        basis += ". No target label could check them, so they may all be wrong alike."
    measuring = "To have accuracy measured, label other target images and run again with --test DIR."
    if (found["accuracy"] - 1 / classes) / (1 - 1 / classes) >= _POOR:
        return f"Estimated accuracy: {span}", f"{basis} {measuring}"
    wanted = (
        f", above all of {', '.join(candidate['least_stable'][:3])}"
        if candidate["least_stable"] and classes > 3
        else ""
    )
    advice = f"Label more target images{wanted}: 'pacflow suggest' picks the most useful."
    return f"The model is probably poor: an estimated {span}", f"{advice} {basis}"

"""What a run found, in words."""

from typing import Any, NamedTuple

from pacflow.evaluation.summary import FEWEST_MEASURED, SET_TITLES
from pacflow.evaluation.worse_classes import Drop

_POOR = 0.6  # of the way from guessing to always right
_IS_POOR = "The model is probably poor"
_NAMED = 8
_DWINDLED, _FEWEST_GUESSES = 0.25, 20


class Verdict(NamedTuple):
    headline: str
    warnings: list[str]
    evidence: str

    def __str__(self) -> str:
        return " ".join([f"{self.headline.removesuffix('.')}.", *self.warnings, self.evidence])


def verdict(evaluation: dict[str, Any], gate: dict[str, Any] | None = None) -> Verdict:
    """Of a version that is not served, the headline says which one is."""
    holdout = gate and gate["holdout"]
    count = max(evaluation["scored_images"], holdout["images"] if holdout else 0)
    headline, evidence = _accuracy(evaluation, holdout if holdout and holdout["images"] >= FEWEST_MEASURED else None)
    if 0 < count < FEWEST_MEASURED:
        evidence = (
            f"Accuracy is not yet measured: {count} labelled images that never train are too few, and "
            f"{FEWEST_MEASURED - count} more are lacking. {evidence}"
        )
    warnings = _worse(evaluation["worse_classes"], "the baseline") or _dwindled(evaluation)
    if gate is None:
        return Verdict(headline, warnings, evidence)
    if today := gate["today"]:
        lead = _against_today(today, evaluation["candidates"].get(evaluation["candidate"]))
        warnings = _old_domain(today) + _worse(today["worse_classes"], today["name"]) + warnings
        if today["is_own"] and gate["is_champion"] and not headline.startswith(_IS_POOR):
            headline, evidence = lead, evidence if headline.startswith("Adaptation") else f"{headline}. {evidence}"
        elif lead:
            warnings.insert(0, f"{lead}.")
    if gate["is_champion"]:
        return Verdict(headline, warnings, evidence)
    about = evidence if headline.startswith("Adaptation") else f"{headline}. {evidence}"
    return Verdict(gate["title"], [gate["reason"], *warnings], f"About the version that is not served: {about}")


def _against_today(today: dict[str, Any], candidate: dict[str, Any] | None) -> str:
    name = f"today's model ({today['name']})" if today["is_own"] else today["name"]
    if (scored := today["sets"].get("scored")) and scored["images"] >= FEWEST_MEASURED:
        old, new = (scored[side] / scored["images"] for side in ("champion", "challenger"))
        return f"On the same {scored['images']:,} images, {name} is right on {old:.1%} and the new one on {new:.1%}"
    if not today["is_own"]:  # it has learnt the labels, so they say nothing of it
        return ""
    if (labeled := today["sets"].get("labeled")) and candidate:
        span = f"{candidate['estimate']['low']:.0%} to {candidate['estimate']['high']:.0%}"
        right = f"{name} is right on {labeled['champion'] / labeled['images']:.0%}"
        return f"On {labeled['images']:,} labelled images {right}. The new one is estimated at {span}"
    return f"The new model and {name} differ on {today['changed_share']:.0%} of the images"


def _old_domain(today: dict[str, Any]) -> list[str]:
    if not (today["is_own"] and (source := today["sets"].get("source"))):
        return []
    old, new = (source[side] / source["images"] for side in ("champion", "challenger"))
    return [f"On {source['images']:,} training images of the old domain, accuracy goes from {old:.1%} to {new:.1%}."]


def _worse(drops: list[Any], other: str) -> list[str]:
    told = [
        f"{name} fell from {before:.0%} to {after:.0%} of {images:,} images"
        for name, before, after, images in map(Drop._make, drops[:_NAMED])
    ]
    more = f", and so did {len(drops) - _NAMED} more classes" if len(drops) > _NAMED else ""
    return [f"Clearly worse than under {other}: {'; '.join(told)}{more}."] if drops else []


def _dwindled(evaluation: dict[str, Any]) -> list[str]:
    """Where no label can tell, a class that is now seldom predicted is the only sign."""
    counts = evaluation["predicted_counts"]
    usual = sum(counts["adapted"]) / len(counts["adapted"])
    rows = zip(evaluation["classes"], counts["baseline"], counts[evaluation["choice"]["model"]], strict=True)
    told = [
        f"{name} ({before:,} to {after:,})"
        for name, before, after in rows
        if before >= _FEWEST_GUESSES and after < _DWINDLED * min(before, usual) and not evaluation["headline"]
    ]
    return [f"Far fewer images than under the baseline are predicted as {', '.join(told[:_NAMED])}."] if told else []


def _accuracy(evaluation: dict[str, Any], holdout: dict[str, float] | None) -> tuple[str, str]:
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
            "To have accuracy measured, label other target images (200 give about ±5 points) and run again with "
            "--test DIR; training will be reused."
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
    return f"{_IS_POOR}: an estimated {span}", f"{advice} {basis}"

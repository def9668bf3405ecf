"""Which candidate to go on with, and which to register, by their estimated accuracy."""

from typing import Any

from pacflow.evaluation.estimate import Estimate

# Adapting gains on average, and so few labels would often favour the baseline by chance.
_BASELINE_HANDICAP = 0.08
_GAIN_DOUBT = 0.3
_NETWORK_DOUBT = 0.8  # over the number of classes: how far towards the bottom of its range a network counts
_CAN_GAIN = 0.4  # the share of its errors that a network may lose by training on after its trial
_CLEAR_LEAD = 0.1


def rank(candidates: dict[str, dict[str, Any]], classes: int, has_labels: bool = True) -> dict[str, Any]:
    """The best of all and the best that adapts, and how the network and its replica would share twice `more_steps`."""
    scores = _scores({name: Estimate(**found["estimate"]) for name, found in candidates.items()}, classes)
    if "own" in scores and not has_labels:
        # The others know only its guesses. They are as steady where they cannot learn those as where they can.
        scores["own"] = 1
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    adapting = next(name for name in order if name != "baseline")
    return {
        "candidates": candidates,
        "best": order[0],
        "best_adapted": adapting,
        "further_shares": _further_shares(scores),
    }


def _scores(estimates: dict[str, Estimate], classes: int) -> dict[str, float]:
    scores = {name: found.accuracy for name, found in estimates.items()}
    # Self-training on fixed features is steady even where it starts out wrong, so its gain is believed only in part.
    doubt = _GAIN_DOUBT if estimates["adapted"].checked else 1
    scores["adapted"] -= doubt * max(0, scores["adapted"] - scores["baseline"])
    for name in estimates.keys() & {"network", "own"}:
        scores[name] -= _NETWORK_DOUBT / classes * (estimates[name].accuracy - estimates[name].low)
    return scores | {"baseline": scores["baseline"] - _BASELINE_HANDICAP}


def _further_shares(scores: dict[str, float]) -> dict[str, int]:
    network, rival = scores.get("network"), max(value for name, value in scores.items() if name != "network")
    if network is None or network + _CAN_GAIN * (1 - network) <= rival:
        return {}
    # A clear leader needs no more evidence.
    return {"network": 2} if network > rival + _CLEAR_LEAD else {"network": 1, "replica": 1}

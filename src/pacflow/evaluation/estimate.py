"""How accurate a model probably is, when there are no test labels.

Its replicas were trained with other seeds, each without some of the labels. How far they agree with the model gives
a first belief, and the labels that they never saw correct it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import beta

_STEADY_ERROR, _STEADY_ERROR_OF_TWO = 0.02, 0.07  # mistakes that every replica shares; more among few classes
_ERRORS_A_DISAGREEMENT = 1.3
# A whole network can learn any split of the images, and among few classes its replica often learns the same one.
_NETWORK_ERRORS, _NETWORK_ERRORS_OF_TWO = 1.0, 3.0
_AGREEMENT_WORTH = 12  # labels
# With one label a class, a replica that goes without it is much worse than the model, and says less about it.
_LONE_LABEL_ERRORS, _LONE_LABEL_DOUBT = 0.35, 0.55
_LEARNING_CURVE = 0.3  # errors fall by this power of the steps
_RANGE = 0.9


class Maturity(NamedTuple):
    """The steps of a whole network's replica, as a share of the network's own."""

    compared: float
    checked: float  # when it had not yet seen every label


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    low: float
    high: float
    agreement: float  # with the replicas, on the unlabelled images
    checked: int  # labels that the model or replica which guessed them had not seen
    right: int


def estimate(
    guesses: np.ndarray,
    replicas: np.ndarray,
    checks: np.ndarray,
    classes: int,
    shots: float,
    network: Maturity | None = None,
) -> Estimate:
    """`guesses` [N] and `replicas` [R, N] are classes of unlabelled images, and `checks` [M, 2] is label, guess.
    `shots` is the number of target labels a class."""
    agreement, shares = float((replicas == guesses).mean()), np.bincount(guesses, minlength=classes) / len(guesses)
    # Against what chance would give: a model that always says the same is steady, and knows nothing.
    disagreement = (1 - agreement + 0.005) / (1 - float(shares @ shares) + 0.005) * (1 - 1 / classes)
    lone = 1 / max(1, shots) ** 2
    real = 1 - _LONE_LABEL_ERRORS * lone * (len(checks) > 0)  # the share of the replicas' faults that the model has too
    slope = _ERRORS_A_DISAGREEMENT * real
    if network:
        slope = (_NETWORK_ERRORS + _NETWORK_ERRORS_OF_TWO * (2 / classes) ** 2) * network.compared**_LEARNING_CURVE
        real *= network.checked**_LEARNING_CURVE
    error = min(1 - 1 / classes, _STEADY_ERROR + _STEADY_ERROR_OF_TWO * 2 / classes + slope * disagreement)

    # People label each class about equally, however common it is. The model's own shares are half believed.
    labels, is_right = checks[:, 0], checks[:, 0] == checks[:, 1]
    weights = (shares + 1 / classes)[labels] / np.bincount(labels, minlength=classes)[labels]
    weights *= weights.sum() / max((weights**2).sum(), 1e-12)  # so that they add up to the labels' effective number
    count, wrong = _AGREEMENT_WORTH + weights.sum(), _AGREEMENT_WORTH * error + real * weights[~is_right].sum()
    trust = 1 - _LONE_LABEL_DOUBT * lone
    belief = beta(trust * (count - wrong), trust * wrong)
    low, high = belief.interval(_RANGE)
    return Estimate(float(belief.mean()), float(low), float(high), agreement, len(checks), int(is_right.sum()))


def of_student(teacher: Estimate, agreement: float) -> Estimate:
    """At worst, every image on which the two differ is a new mistake."""
    accuracy, low = max(0, teacher.accuracy - (1 - agreement) / 2), max(0, teacher.low - (1 - agreement))
    return replace(teacher, accuracy=accuracy, low=low)


def least_stable(guesses: np.ndarray, replicas: np.ndarray, classes: int) -> list[int]:
    """The classes that the model and its replicas most often disagree on, the worst first."""
    differs = replicas != guesses
    involved = np.concatenate([replicas[differs], np.broadcast_to(guesses, replicas.shape)[differs]])
    counts = np.bincount(involved, minlength=classes)
    return [int(number) for number in np.argsort(-counts, kind="stable") if counts[number]]

"""Whether a challenger replaces the champion."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import binom

from pacflow.config.settings import GateSettings
from pacflow.evaluation.agreement import COLLAPSED, FEWEST_IMAGES, LEAST_AGREEMENT, agreement, surer_half
from pacflow.evaluation.worse_classes import Drop, outweighs, worse_classes

Outcome = Literal["first", "verified", "favoured", "unverified", "waiting", "rejected", "unchanged"]
PROMOTIONS = ("first", "verified", "favoured", "unverified")
_MOST_FORGOTTEN = 0.1
_UNSURE = 0.25  # the share of its predictions
_MOST_CONTRADICTED, _USUALLY_CONTRADICTED, _BY_CHANCE = 0.45, 0.3, 0.16
_MOST_CORRECTED = 0.5  # for each label that stays
_FEWEST_CORRECTIONS = 2
_SMALL_HOLDOUT_VETO = 0.25  # a chance, as the significance is


@dataclass(frozen=True)
class Answers:
    """Both models' classes, by name, for the same images."""

    champion: np.ndarray
    challenger: np.ndarray
    confidence: np.ndarray  # the champion's
    labels: np.ndarray  # empty text where there is none
    is_old: np.ndarray  # whether the champion's own run had this label

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> Answers:
        return Answers(*(values[rows] for values in vars(self).values()))

    def agreement(self) -> float:
        return agreement(self.champion, self.challenger, self.confidence)

    def worse_classes(self) -> list[Drop]:
        return worse_classes(self.labels, self.champion, self.challenger)

    def changes(self) -> tuple[int, int]:
        """How many images the challenger fixed, and how many it broke."""
        before, after = self.champion == self.labels, self.challenger == self.labels
        return int((after & ~before).sum()), int((before & ~after).sum())


class CrossCheck(NamedTuple):
    """What a probe on the champion's features makes of the labels."""

    fixed: int = 0  # new labels that it predicts from all the others, and the champion does not
    broken: int = 0
    conflicts: bool = False  # given the new labels, it is hardly better than chance on the earlier ones


@dataclass(frozen=True)
class Evidence:
    holdout: Answers
    labeled: Answers
    unlabeled: Answers
    added_classes: list[str] = field(default_factory=list)
    removed_classes: list[str] = field(default_factory=list)
    cross_check: CrossCheck = field(default_factory=CrossCheck)
    corrected: int = 0  # labels that the champion learnt, and that have been changed since
    estimated_low: float = 0.0  # the challenger's accuracy
    estimated_high: float = 1.0  # the champion's

    def new_labels(self) -> Answers:
        both = (
            np.concatenate(pair) for pair in zip(vars(self.labeled).values(), vars(self.holdout).values(), strict=True)
        )
        return (every := Answers(*both))[~every.is_old]


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    reason: str


def decide(evidence: Evidence, settings: GateSettings) -> Decision:
    added, significance = evidence.added_classes, settings.significance
    if evidence.removed_classes:
        names = ", ".join(evidence.removed_classes[:8])
        return Decision("waiting", f"It no longer knows {names}, which the champion's callers may rely on.")
    # The champion cannot name a new class, so those images would favour any challenger at all.
    holdout = evidence.holdout[~np.isin(evidence.holdout.labels, added)]
    fixed, broken = holdout.changes()
    tally = f"On a holdout of {len(holdout):,} it fixed {fixed} and broke {broken}"
    if outweighs(broken, fixed, significance):
        return Decision("rejected", f"{tally}: it is worse.")
    if harm := _harm(holdout, evidence.labeled, significance):
        return Decision("rejected", harm)

    proven, check = outweighs(fixed, broken, significance), evidence.cross_check
    is_borne_out = outweighs(check.fixed, check.broken, significance) and not check.conflicts
    is_borne_out |= _outdoes_unadapted(evidence)
    doubt = _doubtful_labels(evidence)
    estimate = None if doubt else _higher_estimate(evidence)  # wrong labels can raise an estimate
    # Wrong labels reach the holdout too, and there favour the model that learnt them. Older labels cannot do that.
    # Nor is a poor champion's word worth keeping.
    if not (outweighs(*holdout[holdout.is_old].changes(), significance) or is_borne_out or estimate):
        if doubt:
            return Decision("rejected", doubt)
        if upheaval := _upheaval(evidence.unlabeled, added):
            return Decision("waiting", f"{tally}, but: {upheaval}") if proven else Decision("rejected", upheaval)
    if proven:
        return Decision("verified", f"{tally}.")

    lacking = settings.min_holdout - len(holdout)
    if not added and (lacking <= 0 or outweighs(broken, fixed, _SMALL_HOLDOUT_VETO)):
        return Decision("rejected", f"{tally}: that shows no clear gain.")
    gain = _learnt(evidence) or estimate
    said = [gain or "Nothing shows that it is better: it corrects too few new labels."]
    said += [f"{tally}."] * bool(len(holdout))
    said += [f"It adds the classes {', '.join(added[:8])}."] * bool(added)
    said += [f"{lacking:,} more holdout labels would verify promotions (pacflow suggest --holdout)."] * (lacking > 0)
    if settings.unverified == "wait" or (settings.unverified == "evidence" and not gain):
        return Decision("waiting", " ".join(said))
    return Decision("favoured" if gain else "unverified", " ".join(said))


def _learnt(evidence: Evidence) -> str | None:
    """Believable labels on which the champion is wrong are what best predicts a gain."""
    new = evidence.new_labels()
    fixed, broken = new.changes()
    if fixed - broken < _FEWEST_CORRECTIONS:
        return None
    return f"It has learnt {len(new):,} new labels, and is right on {fixed} where the champion is wrong."


def _outdoes_unadapted(evidence: Evidence) -> bool:
    """A champion that has had no target label, such as an imported one, may be sure and wrong on most of them."""
    labeled = evidence.labeled
    if not len(labeled) or labeled.is_old.any() or evidence.corrected or evidence.cross_check.conflicts:
        return False
    return bool(evidence.estimated_low > (labeled.champion == labeled.labels).mean())


def _higher_estimate(evidence: Evidence) -> str | None:
    """Where the two disagree one is wrong, which bounds the accuracy of a champion that has no estimate."""
    unlabeled, low = evidence.unlabeled, evidence.estimated_low
    same = float((unlabeled.champion == unlabeled.challenger).mean()) if len(unlabeled) else 1.0
    if low <= (high := min(evidence.estimated_high, same + 1 - low)):
        return None
    return f"Its estimated accuracy is at least {low:.0%}, and the champion's at most {high:.0%}."


def _harm(holdout: Answers, labeled: Answers, significance: float) -> str | None:
    fixed, broken = holdout[holdout.is_old].changes()
    if outweighs(broken, fixed, significance):
        return f"Of the holdout images that were labelled before, it fixed {fixed} and broke {broken}."
    for name, before, after, images in holdout.worse_classes():
        if after < before / 2:
            return f"The class {name} collapsed, from {before:.0%} to {after:.0%} of its {images:,} holdout images."
    fixed, broken = labeled[labeled.is_old].changes()
    if broken - fixed > max(1, _MOST_FORGOTTEN * labeled.is_old.sum()):
        return f"It gets {broken} of the {labeled.is_old.sum():,} earlier labelled images wrong. Check the new labels."
    return None


def _doubtful_labels(evidence: Evidence) -> str | None:
    """Even labels that correct a model's mistakes seldom contradict it where it is sure."""
    least = np.quantile(evidence.unlabeled.confidence, _UNSURE) if len(evidence.unlabeled) else 0.0
    new = evidence.new_labels()
    sure = new[~np.isin(new.labels, evidence.added_classes) & (new.confidence >= least)]
    # The champion is sure of a wrong label that it has learnt, so a few corrections are taken on trust.
    is_few = evidence.corrected <= _MOST_CORRECTED * evidence.labeled.is_old.sum()
    trusted = evidence.corrected * is_few
    against, total = int((sure.champion != sure.labels).sum()) - trusted, len(sure) - trusted
    if (
        against > max(0, _MOST_CONTRADICTED * total)
        and binom.sf(against - 1, total, _USUALLY_CONTRADICTED) < _BY_CHANCE
    ):
        return f"{against} of the {len(new):,} new labels contradict what the champion is sure of. Check them."
    return None


def _upheaval(unlabeled: Answers, added: list[str]) -> str | None:
    for name in np.unique(unlabeled.champion):
        own = unlabeled[unlabeled.champion == name]
        if len(surer_half(own.confidence)) >= FEWEST_IMAGES and own.agreement() < COLLAPSED:
            return f"The class {name} collapsed: it lost nearly all the images that the champion is surest of."
    if (kept := unlabeled[~np.isin(unlabeled.challenger, added)].agreement()) < LEAST_AGREEMENT:
        return f"It overturns {1 - kept:.0%} of the champion's surest predictions."
    return None

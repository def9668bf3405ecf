"""Whether a challenger replaces the champion."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.stats import binom

from pacflow.config.settings import GateSettings
from pacflow.evaluation.agreement import COLLAPSED, FEWEST_IMAGES, LEAST_AGREEMENT, agreement, surer_half

Outcome = Literal["first", "verified", "unverified", "waiting", "rejected", "unchanged"]
PROMOTIONS = ("first", "verified", "unverified")
_MOST_FORGOTTEN = 0.1
_MOST_CONTRADICTED = 0.5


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

    def __getitem__(self, rows: np.ndarray) -> "Answers":
        return Answers(*(values[rows] for values in vars(self).values()))

    def agreement(self) -> float:
        return agreement(self.champion, self.challenger, self.confidence)

    def changes(self) -> tuple[int, int]:
        """How many images the challenger fixed, and how many it broke."""
        before, after = self.champion == self.labels, self.challenger == self.labels
        return int((after & ~before).sum()), int((before & ~after).sum())


@dataclass(frozen=True)
class Evidence:
    holdout: Answers
    labeled: Answers
    unlabeled: Answers
    added_classes: list[str] = field(default_factory=list)
    removed_classes: list[str] = field(default_factory=list)
    estimated_better: bool = False  # the range of its estimated accuracy lies wholly above the champion's


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    reason: str


def decide(evidence: Evidence, settings: GateSettings) -> Decision:
    added = evidence.added_classes
    if evidence.removed_classes:
        names = ", ".join(evidence.removed_classes[:8])
        return Decision("waiting", f"It no longer knows {names}, which the champion's callers may rely on.")
    # The champion cannot name a new class, so those images would favour any challenger at all.
    holdout = evidence.holdout[~np.isin(evidence.holdout.labels, added)]
    fixed, broken = holdout.changes()
    tally = f"On a holdout of {len(holdout):,} it fixed {fixed} and broke {broken}"
    if _outweighs(broken, fixed, settings):
        return Decision("rejected", f"{tally}: it is worse.")
    if harm := _harm(holdout, evidence.labeled, settings):
        return Decision("rejected", harm)

    proven = _outweighs(fixed, broken, settings)
    # Wrong labels reach the holdout too, and there favour the model that learnt them. Older labels cannot do that.
    # Nor is a poor champion's word worth keeping.
    if not (_outweighs(*holdout[holdout.is_old].changes(), settings) or evidence.estimated_better):
        if doubt := _doubtful_labels(evidence):
            return Decision("rejected", doubt)
        if upheaval := _upheaval(evidence.unlabeled, added):
            return Decision("waiting", f"{tally}, but: {upheaval}") if proven else Decision("rejected", upheaval)
    if proven:
        return Decision("verified", f"{tally}, and no class collapsed.")

    enough = len(holdout) >= settings.min_holdout
    if not added and (enough or broken > fixed):
        return Decision("rejected", f"{tally}: that shows no clear gain.")
    reason = f"No class collapsed, and it keeps {_agreement(evidence.unlabeled, added):.0%} of the champion's surest "
    reason += f"predictions. {tally}." if len(holdout) else "predictions."
    if evidence.estimated_better:
        reason = f"Its estimated accuracy is clearly above the champion's.{f' {tally}.' if len(holdout) else ''}"
    if added:
        reason += f" It adds the classes {', '.join(added[:8])}, on which the two cannot be compared."
    if not enough:
        reason += f" {settings.min_holdout - len(holdout):,} more holdout labels would verify promotions"
        reason += " (pacflow suggest --holdout)."
    return Decision("unverified" if settings.unverified == "promote" else "waiting", reason)


def _outweighs(these: int, those: int, settings: GateSettings) -> bool:
    """McNemar's exact test, one-sided."""
    return bool(binom.sf(these - 1, these + those, 0.5) <= settings.significance)


def _harm(holdout: Answers, labeled: Answers, settings: GateSettings) -> str | None:
    fixed, broken = holdout[holdout.is_old].changes()
    if _outweighs(broken, fixed, settings):
        return f"Of the holdout images that were labelled before, it fixed {fixed} and broke {broken}."
    for name in np.unique(holdout.labels):
        own = holdout[holdout.labels == name]
        before, after = (own.champion == name).sum(), (own.challenger == name).sum()
        if before >= FEWEST_IMAGES and after < COLLAPSED * before:
            return f"The class {name} collapsed: it finds {after} of its holdout images, and the champion {before}."
    fixed, broken = labeled[labeled.is_old].changes()
    if broken - fixed > max(1, _MOST_FORGOTTEN * labeled.is_old.sum()):
        return f"It gets {broken} of the {labeled.is_old.sum():,} earlier labelled images wrong. Check the new labels."
    return None


def _doubtful_labels(evidence: Evidence) -> str | None:
    """Even labels that correct a model's mistakes seldom contradict it where it is sure."""
    sure = np.quantile(evidence.unlabeled.confidence, 0.25) if len(evidence.unlabeled) else 0.0
    new = [
        part[~part.is_old & ~np.isin(part.labels, evidence.added_classes)]
        for part in (evidence.labeled, evidence.holdout)
    ]
    total = sum(map(len, new))
    against = sum(int(((part.champion != part.labels) & (part.confidence >= sure)).sum()) for part in new)
    if against >= FEWEST_IMAGES and against > _MOST_CONTRADICTED * total:
        return f"{against} of the {total:,} new labels contradict what the champion is sure of. Check them."
    return None


def _upheaval(unlabeled: Answers, added: list[str]) -> str | None:
    for name in np.unique(unlabeled.champion):
        own = unlabeled[unlabeled.champion == name]
        if len(surer_half(own.confidence)) >= FEWEST_IMAGES and own.agreement() < COLLAPSED:
            return f"The class {name} collapsed: it lost nearly all the images that the champion is surest of."
    if (kept := _agreement(unlabeled, added)) < LEAST_AGREEMENT:
        return f"It overturns {1 - kept:.0%} of the champion's surest predictions."
    return None


def _agreement(unlabeled: Answers, added: list[str]) -> float:
    return unlabeled[~np.isin(unlabeled.challenger, added)].agreement()

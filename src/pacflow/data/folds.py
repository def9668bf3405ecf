"""What a model goes without so that it can be checked: a replica some labels, and a student some images."""

from collections import Counter
from typing import NamedTuple

from pacflow.data.snapshot import Snapshot, sample_entries

_FEWEST_FOLDS = 3  # so a replica keeps at least two thirds of the labels
_MOST_LEFT_OUT = 300
_WITHHELD_SHARE = 0.1


class StudentSplit(NamedTuple):
    taught_on: Snapshot
    withheld: list[str]  # unlabelled images, on which it is compared with its teacher


def for_student(snapshot: Snapshot) -> StudentSplit:
    unlabeled = [entry.image for entry in sample_entries(snapshot.of("unlabeled"))]
    withheld = unlabeled[: min(_MOST_LEFT_OUT, int(_WITHHELD_SHARE * len(unlabeled)))]
    # Pseudo-labels are dropped too, since the teacher knows better.
    dropped = {"unlabeled": set(withheld), "source": snapshot.pseudo_labeled()}
    entries = [entry for entry in snapshot.entries if entry.image not in dropped.get(entry.role, ())]
    return StudentSplit(Snapshot(snapshot.classes, entries), withheld or unlabeled)


def left_out(snapshot: Snapshot, replica: int, replicas: int) -> list[str]:
    """Labelled target images, spread evenly over the classes and never a class's only example; and pseudo-labels."""
    in_source = set(snapshot.images("source"))
    examples = Counter(entry.label for entry in sample_entries(snapshot.of("source", "labeled")))
    entries = [entry for entry in sample_entries(snapshot.of("labeled")) if entry.image not in in_source]
    by_class = sorted((entry for entry in entries if examples[entry.label] > 1), key=lambda entry: entry.label or "")
    fold = slice(replica, None, max(_FEWEST_FOLDS, replicas))
    guessed = sorted(snapshot.pseudo_labeled())[fold]
    return sorted(entry.image for entry in by_class[fold])[:_MOST_LEFT_OUT] + guessed

"""Examples for the classes that only the user's model knows."""

import numpy as np

from pacflow.data.snapshot import Entry, Snapshot, sample_entries

_SUREST, _MOST = 0.5, 100  # of the images that it puts in a class


def untaught(snapshot: Snapshot) -> list[str]:
    taught = {entry.label for entry in snapshot.of("source", "labeled")}
    return [name for name in snapshot.classes if name not in taught]


def candidates_for_pseudo_labels(snapshot: Snapshot) -> list[Entry]:
    return sample_entries(snapshot.without_answers().of("unlabeled"), max(2000, 20 * len(snapshot.classes)))


def with_pseudo_labels(snapshot: Snapshot, entries: list[Entry], probabilities: np.ndarray) -> Snapshot:
    """The model's surest answers become source images. Like those they may mislead, and no estimate rests on them."""
    added, guesses = [], probabilities.argmax(axis=1)
    for name in untaught(snapshot):
        own = np.flatnonzero(guesses == (number := snapshot.classes.index(name)))
        surest = own[np.argsort(-probabilities[own, number], kind="stable")][: int(np.ceil(_SUREST * len(own)))]
        added += [entries[row]._replace(role="source", label=name) for row in surest[:_MOST]]
    return Snapshot(snapshot.classes, sorted(added) + snapshot.without_answers().entries)

"""Which labels each replica of a model goes without."""

from collections import Counter

from pacflow.data.snapshot import Snapshot, sample_entries

_FEWEST_FOLDS = 3  # so a replica keeps at least two thirds of the labels
_MOST_LEFT_OUT = 300


def left_out(snapshot: Snapshot, replica: int, replicas: int) -> list[str]:
    """Labelled target images, spread evenly over the classes. Never a class's only example."""
    in_source = set(snapshot.images("source"))
    examples = Counter(entry.label for entry in sample_entries(snapshot.of("source", "labeled")))
    entries = [entry for entry in sample_entries(snapshot.of("labeled")) if entry.image not in in_source]
    by_class = sorted((entry for entry in entries if examples[entry.label] > 1), key=lambda entry: entry.label or "")
    return sorted(entry.image for entry in by_class[replica :: max(_FEWEST_FOLDS, replicas)])[:_MOST_LEFT_OUT]

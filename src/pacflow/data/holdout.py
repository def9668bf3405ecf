"""Setting labelled target images aside for the promotion gate, by content and for good."""

from collections import Counter
from collections.abc import Collection

from pacflow.config.settings import DataSettings
from pacflow.data.ledger import Ledger
from pacflow.data.snapshot import Entry
from pacflow.store.path import fraction


def set_aside(
    given: list[Entry], drawn: list[Entry], ledger: Ledger, added: Collection[str], data: DataSettings
) -> list[Entry]:
    """The entries with their final roles, which are entered in the ledger.

    Labels that a split `drawn` from --target gives all train. `added` holds the URIs that were labelled in pacflow.
    """
    entries = given + drawn
    in_source = {entry.label for entry in entries if entry.role == "source"}
    excluded = {*ledger.excluded, *(entry.image for entry in entries if entry.role in ("source", "validation"))}
    excluded -= ledger.holdout.keys()
    ledger.excluded = sorted(excluded)

    def record(entry: Entry) -> dict[str, str | None]:
        return {"label": entry.label, "origin": "added" if entry.uri in added else "files"}

    labeled = sorted(entry for entry in entries if entry.role == "labeled")
    must_train = excluded | ledger.trained.keys() | {entry.image for entry in drawn}
    must_train -= ledger.holdout.keys()
    training = Counter({entry.image: entry.label for entry in labeled if entry.image in must_train}.values())
    for entry in labeled:
        if entry.image not in must_train and entry.image not in ledger.holdout:
            by_chance = training[entry.label] >= data.holdout_after and fraction(entry.image) < data.holdout_share
            purpose = ledger.wanted.pop(entry.image, "holdout" if by_chance else "train")
            if purpose == "train" or not (training[entry.label] or entry.label in in_source):
                must_train.add(entry.image)
                training[entry.label] += 1
        if entry.image in must_train:
            ledger.trained[entry.image] = ledger.trained.get(entry.image, {"versions": []}) | record(entry)
        else:
            ledger.holdout[entry.image] = record(entry)

    held = {(entry.image, entry.label): entry for entry in labeled if entry.image in ledger.holdout}
    labels_given = Counter(image for image, _ in held)
    return [
        *(entry for entry in entries if entry.image not in ledger.holdout or entry.role == "test"),
        *(entry._replace(role="holdout") for entry in held.values() if labels_given[entry.image] == 1),
    ]

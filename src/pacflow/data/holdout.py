"""Setting labelled target images aside for the promotion gate, by content and for good."""

from collections import Counter
from collections.abc import Collection

from pacflow.config.settings import DataSettings
from pacflow.data.ledger import Ledger
from pacflow.data.near_duplicates import Groups
from pacflow.data.snapshot import LEARNT_ROLES, Entry, Snapshot
from pacflow.errors import RunError
from pacflow.store.path import fraction


def set_aside(
    given: list[Entry], drawn: list[Entry], ledger: Ledger, groups: Groups, data: DataSettings
) -> list[Entry]:
    """The entries with their final roles. Labels that a split `drawn` from --target gives all train."""

    def group(image: str) -> str:
        return groups.get(image, image)

    entries = given + drawn
    in_source = {entry.label for entry in entries if entry.role == "source"}
    labeled = sorted(entry for entry in entries if entry.role == "labeled")
    learnt = {*ledger.trained, *ledger.excluded} - ledger.holdout.keys()
    held = set(map(group, ledger.holdout))
    # Groups that a version has learnt from, or that this run must.
    used = [entry for entry in entries if entry.role in ("source", "validation")] + drawn
    trains = set(map(group, learnt)) | ({group(entry.image) for entry in used} - held)

    training = Counter({entry.image: entry.label for entry in labeled if group(entry.image) in trains}.values())
    undecided: dict[str, dict[str, str | None]] = {}
    for entry in (entry for entry in labeled if group(entry.image) not in trains and group(entry.image) not in held):
        undecided.setdefault(group(entry.image), {})[entry.image] = entry.label
    for key, labels in undecided.items():
        has_enough = all(training[label] >= data.holdout_after for label in labels.values())
        purposes = {ledger.wanted[image] for image in labels if image in ledger.wanted}
        is_wanted = "holdout" in purposes if purposes else has_enough and fraction(key) < data.holdout_share
        if is_wanted and all(training[label] or label in in_source for label in labels.values()):
            held.add(key)
        else:
            trains.add(key)
            training.update(labels.values())

    # A new image can join a held group to one that has trained. Its holdout images then neither train nor judge.
    untouched = held - trains
    judges = {(entry.image, entry.label): entry for entry in labeled if group(entry.image) in untouched}
    labels_given = Counter(image for image, _ in judges)
    return [
        *(
            entry
            for entry in entries
            if entry.role == "test" or entry.image in learnt or group(entry.image) not in held
        ),
        *(entry._replace(role="holdout") for entry in judges.values() if labels_given[entry.image] == 1),
    ]


def enter(ledger: Ledger, snapshot: Snapshot, added: Collection[str], named_groups: dict[str, str]) -> None:
    """Make a run's roles last. `added` holds the images that were labelled in pacflow."""
    learnt, held = set(snapshot.images(*LEARNT_ROLES)), set(snapshot.images("holdout"))
    if learnt & ledger.holdout.keys() or held & {*ledger.trained, *ledger.excluded}:
        raise RunError("Another run of this name has changed the holdout meanwhile. Run the same command again.")
    ledger.excluded = sorted({*ledger.excluded, *snapshot.images("source", "validation")})
    for entry in snapshot.of("labeled", "holdout"):
        records = ledger.trained if entry.role == "labeled" else ledger.holdout
        about = {"label": entry.label, "origin": "added" if entry.image in added else "files"}
        about |= {"group": named_groups[entry.image]} if entry.image in named_groups else {}
        records[entry.image] = records.get(entry.image, {}) | about
        ledger.wanted.pop(entry.image, None)

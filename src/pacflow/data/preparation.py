"""From listed files to a snapshot, with an account of all that was odd about them."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from typing import cast

from pacflow.config.settings import Settings
from pacflow.data.holdout import set_aside
from pacflow.data.inputs import Complain, DataReport
from pacflow.data.ledger import ModelFolder
from pacflow.data.packing import pack
from pacflow.data.shards import pixel_shards
from pacflow.data.snapshot import ROLES, Entry, Role, Snapshot
from pacflow.data.splitting import draw_split
from pacflow.errors import refuse
from pacflow.progress import Progress, silent
from pacflow.store.path import StorePath


@dataclass
class DataSummary:
    counts: dict[str, int]
    overlap: dict[str, int]  # distinct images that two roles share, by "role/role"
    unreadable: dict[str, str]  # the cause, by URI
    notices: list[str]


def prepare(
    store: StorePath,
    found: DataReport,
    settings: Settings,
    progress: Progress = silent,
    model: ModelFolder | None = None,
    complain: Complain = refuse,
) -> tuple[Snapshot, DataSummary, int]:
    """Also returns how many images had to be decoded. Only the data of a `model` have a holdout."""
    side = settings.model.stored_size
    shards = pixel_shards(store, side)
    by_input: dict[str, list[Entry]] = {}
    unreadable: dict[str, str] = {}
    decoded = 0
    for name, listed in found.inputs.items():
        location = settings.data.locations().get(name, f"{settings.name}/added labels")
        packed = pack(store, shards, location, listed, side, progress)
        _refuse_many_unreadable(name, packed.errors, len(listed), settings.data.max_unreadable_share, complain)
        role = cast(Role, "unlabeled" if name == "target" else name)
        by_input[name] = [
            Entry(role, packed.images[file.uri], file.label, file.uri) for file in listed if file.uri in packed.images
        ]
        unreadable |= packed.errors
        decoded += packed.decoded

    notices = [*found.notices, *_conflicts(by_input)]
    target = by_input.pop("target", [])
    entries = [entry for listed in by_input.values() for entry in listed]
    drawn = draw_split(target, {entry.image for entry in entries}, settings.data, settings.seed, complain)
    if model:
        added = model.added_labels()
        with model.editing() as ledger:
            entries = set_aside(entries, drawn, ledger, added, settings.data)
    else:
        entries += drawn
    entries.sort(key=lambda entry: (ROLES.index(entry.role), entry.image, entry.label or "", entry.uri))
    snapshot = Snapshot(found.classes, entries)
    if not snapshot.of("unlabeled") and (target or by_input.get("unlabeled")):
        complain("No target image is left to be unlabelled. Add images, or lower --shots.")
    if untaught := set(found.classes) - {entry.label for entry in snapshot.of("source", "labeled")}:
        complain(f"The class {min(untaught)!r} has no readable image with a label. Add one or remove the class.")
    counts = Counter(entry.role for entry in entries)
    overlap = _overlap(snapshot)
    notices += [f"Images in both {pair.replace('/', ' and ')}: {count:,}." for pair, count in overlap.items()]
    if unreadable:
        uri, cause = next(iter(unreadable.items()))
        notices.append(f"Skipped as unreadable: {len(unreadable):,}, such as {uri} ({cause}).")
    return snapshot, DataSummary({role: counts[role] for role in ROLES}, overlap, unreadable, notices), decoded


def _refuse_many_unreadable(name: str, errors: dict[str, str], total: int, share: float, complain: Complain) -> None:
    # One bad file among a handful of labelled ones is over any small share, yet no reason to stop.
    if len(errors) > max(1 if share else 0, share * total) or 0 < len(errors) == total:
        uri, cause = next(iter(errors.items()))
        complain(
            f"--{name}: {len(errors):,} of {total:,} images cannot be read, such as {uri} ({cause}). "
            "Replace them, or raise data.max_unreadable_share to go on without them."
        )


def _conflicts(by_input: dict[str, list[Entry]]) -> list[str]:
    first: dict[str, Entry] = {}
    clashes = [
        (first[entry.image], entry)
        for entries in by_input.values()
        for entry in entries
        if entry.label and first.setdefault(entry.image, entry).label != entry.label
    ]
    notices = [f"One image has two labels: {a.uri} is {a.label!r} and {b.uri} is {b.label!r}." for a, b in clashes[:10]]
    return notices + ([f"{len(clashes) - 10:,} more images have two labels."] if len(clashes) > 10 else [])


def _overlap(snapshot: Snapshot) -> dict[str, int]:
    images = {role: set(snapshot.images(role)) for role in ROLES}
    shared = {f"{a}/{b}": len(images[a] & images[b]) for a, b in combinations(ROLES, 2)}
    return {pair: count for pair, count in shared.items() if count}

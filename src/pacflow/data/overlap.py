"""Images that belong together, and those that two inputs share."""

from collections import defaultdict
from itertools import combinations

from pacflow.data.ledger import Ledger
from pacflow.data.near_duplicates import Groups, find_groups
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.data.snapshot import ROLES, Entry, Snapshot
from pacflow.store.path import StorePath


def groups_among(
    store: StorePath,
    decoding: Decoding,
    by_input: dict[str, list[Entry]],
    named: dict[str, str],
    ledger: Ledger,
    by_looks: bool,
) -> Groups:
    """With the images that earlier versions were given, which may have gone since."""
    earlier, members = ledger.trained | ledger.holdout, defaultdict(list)
    for image, group in ({image: about.get("group") for image, about in earlier.items()} | named).items():
        if group:
            members[group].append(image)
    images = [*earlier, *(entry.image for entries in by_input.values() for entry in entries)] if by_looks else []
    return find_groups(store, pixel_shards(store, decoding), images, members.values())


def conflicts(by_input: dict[str, list[Entry]]) -> list[str]:
    first: dict[str, Entry] = {}
    clashes = [
        (first[entry.image], entry)
        for entries in by_input.values()
        for entry in entries
        if entry.label and first.setdefault(entry.image, entry).label != entry.label
    ]
    notices = [f"One image has two labels: {a.uri} is {a.label!r} and {b.uri} is {b.label!r}." for a, b in clashes[:10]]
    return notices + ([f"{len(clashes) - 10:,} more images have two labels."] if len(clashes) > 10 else [])


def shared_images(snapshot: Snapshot) -> dict[str, int]:
    images = {role: set(snapshot.images(role)) for role in ROLES}
    shared = {f"{a}/{b}": len(images[a] & images[b]) for a, b in combinations(ROLES, 2)}
    return {pair: count for pair, count in shared.items() if count}


def related_images(snapshot: Snapshot, groups: Groups) -> list[str]:
    """Between inputs that the user kept apart."""
    notices = []
    for one, other in combinations(ROLES, 2):
        same = set(snapshot.images(one))
        first = {groups[entry.image]: entry for entry in reversed(snapshot.of(one)) if entry.image in groups}
        if related := [
            entry for entry in snapshot.of(other) if entry.image not in same and groups.get(entry.image) in first
        ]:
            flatters = other in ("validation", "test") or (other == "unlabeled" and any(e.label for e in related))
            notices.append(
                f"{len(related):,} {other} images are near-duplicates of {one} images, or in one group with them, such "
                f"as {related[0].uri} and {first[groups[related[0].image]].uri}.{' That flatters accuracy.' * flatters}"
            )
    return notices

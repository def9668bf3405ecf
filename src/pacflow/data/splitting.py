"""Drawing a few-shot split from a fully labelled target."""

import math
from collections import Counter
from typing import NamedTuple

from pacflow.config.settings import DataSettings
from pacflow.data.inputs import Complain
from pacflow.data.near_duplicates import Groups
from pacflow.data.snapshot import Entry, Role
from pacflow.errors import refuse
from pacflow.store.path import content_key


class Split(NamedTuple):
    entries: list[Entry]
    notices: list[str]


def draw_split(
    target: list[Entry], taken: set[str], groups: Groups, data: DataSettings, seed: int, complain: Complain = refuse
) -> Split:
    """Give each group of images one role. Images in `taken` already have one, in another input."""
    distinct = {entry.image: entry for entry in target if entry.image not in taken}
    free: dict[str, list[Entry]] = {}
    # Ordered by hash, so the split depends on neither file names nor the order of listing.
    for entry in sorted(distinct.values(), key=lambda entry: content_key(seed, entry.image)):
        free.setdefault(groups.get(entry.image, entry.image), []).append(entry)
    # A large group would nearly always hold one of the first images.
    free = {key: free[key] for key in sorted(free, key=lambda key: content_key(seed, key))}
    classes, sizes = list(dict.fromkeys(entry.label for entry in target)), Counter(e.label for e in distinct.values())
    touched = {groups[image] for image in taken if image in groups}

    labeled, spare = _take(free, "labeled", dict.fromkeys(classes, data.shots))
    spare += [entry for key in sorted(touched & free.keys()) for entry in free.pop(key)]
    validation, unused = _take(free, "validation", dict.fromkeys(classes, data.validation_shots))
    drawn, needed = Counter(entry.label for entry in labeled + validation), data.shots + data.validation_shots
    for label in (label for label in classes if drawn[label] < needed):
        complain(
            f"--target: the class {label!r} needs {needed} images that differ from each other and from the other "
            f"inputs, and has {drawn[label]}. Lower --shots or add images."
        )
    test = _take_test(free, data.test_share)
    unlabeled = [entry for members in free.values() for entry in members]

    notices = []
    # They would flatter any accuracy. Where they are most of the images, training cannot do without them.
    if is_needed := len(spare) > len(unlabeled):
        unlabeled += [entry._replace(label=None) for entry in spare]
    if spare or unused:
        fate = "train without labels, and are not scored" if is_needed else "are left out"
        notices.append(f"--target: {len(spare + unused):,} near-duplicates or group mates of labelled images {fate}.")
    if untested := sorted(str(label) for label in sizes.keys() - {entry.label for entry in test} if spare and test):
        notices.append(f"--target: {untested[0]!r} has too few unrelated images to hold any out.")
    return Split(labeled + validation + test + [entry._replace(role="unlabeled") for entry in unlabeled], notices)


def _groups_by_class(free: dict[str, list[Entry]]) -> Counter[str | None]:
    return Counter(label for members in free.values() for label in {entry.label for entry in members})


def _take(free: dict[str, list[Entry]], role: Role, lacking: dict[str | None, int]) -> tuple[list[Entry], list[Entry]]:
    """From as many groups as can be, up to a third of a class's. Also returns the rest of those groups."""
    counts, taken, rest = _groups_by_class(free), [], []
    most = {label: math.ceil(wanted / max(1, counts[label] // 3)) for label, wanted in lacking.items()}
    for key, members in list(free.items()):
        if any(lacking[entry.label] for entry in members):
            own = Counter[str | None]()
            for entry in free.pop(key):
                if lacking[entry.label] and own[entry.label] < most[entry.label]:
                    own[entry.label] += 1
                    lacking[entry.label] -= 1
                    taken.append(entry._replace(role=role))
                else:
                    rest.append(entry)
    return taken, rest


def _take_test(free: dict[str, list[Entry]], share: float) -> list[Entry]:
    sizes, left = Counter(entry.label for members in free.values() for entry in members), _groups_by_class(free)
    wanted, got, test = {label: round(size * share) for label, size in sizes.items()}, Counter[str | None](), []
    for key, members in list(free.items()):
        own = Counter(entry.label for entry in members)
        closer = sum(abs(wanted[k] - got[k]) - abs(wanted[k] - got[k] - count) for k, count in own.items())
        is_first = any(wanted[label] and not got[label] for label in own)
        if (closer > 0 or is_first) and all(left[label] > 1 or sizes[label] == wanted[label] for label in own):
            test += [entry._replace(role="test") for entry in free.pop(key)]
            got += own
            left.subtract(own.keys())
    return test

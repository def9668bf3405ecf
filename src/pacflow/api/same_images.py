"""A name's versions on the same images, which none of them learnt."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pacflow.data.classes import class_key
from pacflow.data.listing import Listed
from pacflow.data.snapshot import LEARNT_ROLES, Entry, Snapshot, sample_entries
from pacflow.evaluation.summary import FEWEST_MEASURED
from pacflow.progress import Progress
from pacflow.registry.history import Row, snapshots_of
from pacflow.registry.lookup import find_model
from pacflow.registry.versions import Version
from pacflow.runs.record import RunRecord
from pacflow.store import layout
from pacflow.store.home import after_move, open_store
from pacflow.store.path import StorePath, content_key

_MOST, _UNLABELED = 2000, 300


class Guess(NamedTuple):
    label: str
    confidence: float


class Seen(NamedTuple):
    path: str
    label: str  # empty where it has none
    guesses: dict[int, Guess]  # by version

    def is_right(self, version: int) -> bool:
        return self.guesses[version].label == self.label


@dataclass(frozen=True)
class SameImages:
    """Those with a known answer, and where these are few, also some without."""

    images: list[Seen]

    @property
    def labeled(self) -> list[Seen]:
        return [each for each in self.images if each.label]

    def rescored(self, rows: list[Row]) -> list[Row]:
        """Or the rows as they are, if there are too few such images."""
        if len(images := self.labeled) < FEWEST_MEASURED or len(rows) < 2:
            return rows
        from pacflow.evaluation.metrics import wilson_interval

        def scored(row: Row) -> Row:
            right = sum(each.is_right(row.version) for each in images)
            low, high = wilson_interval(right, len(images))
            on = f"the same {len(images):,}"
            return replace(row, accuracy=right / len(images), accuracy_low=low, accuracy_high=high, accuracy_on=on)

        return list(map(scored, rows))

    def by_class(self, version: int, classes: list[str]) -> dict[str, list[bool]]:
        found: dict[str, list[bool]] = {}
        for each in self.labeled:
            found.setdefault(each.label, []).append(each.is_right(version))
        by_key = {class_key(name): marks for name, marks in found.items()}
        return {name: by_key.get(class_key(name), []) for name in classes}

    def mistakes(self, version: int) -> list[Seen]:
        """The surest first."""
        wrong = (each for each in self.labeled if not each.is_right(version))
        return sorted(wrong, key=lambda each: -each.guesses[version].confidence)

    def differences(self, one: int, other: int) -> list[Seen]:
        differing = (each for each in self.images if each.guesses[one].label != each.guesses[other].label)
        return sorted(differing, key=lambda each: -min(each.guesses[one].confidence, each.guesses[other].confidence))


def same_images(name: str, versions: list[Version], scoring: Progress | None) -> SameImages | None:
    """Without `scoring` nothing is computed, and None means that it would have to be."""
    store = open_store()
    if not versions or not (snapshot := RunRecord.last_of(store, name).result_of("prepare")):
        return SameImages([])
    file = layout.score(store, content_key(store.uri, snapshot.name, [version.model_id for version in versions]))
    if (rows := file.read_json_or(None)) is None:
        if scoring is None:
            return None
        entries = _unlearnt(Snapshot.load(snapshot, with_answers=True), versions)
        guesses = zip(entries, *(_guesses(store, version, entries, scoring) for version in versions), strict=True)
        rows = [(entry.uri, entry.label or "", own) for entry, *own in guesses if None not in own]
        file.write_json(rows)
    numbers = [version.number for version in versions]
    return SameImages(
        [
            Seen(after_move(uri), label, dict(zip(numbers, map(Guess._make, own), strict=True)))
            for uri, label, own in rows
        ]
    )


def _unlearnt(data: Snapshot, versions: list[Version]) -> list[Entry]:
    learnt = {image for each in snapshots_of(versions) for image in each.images(*LEARNT_ROLES)}
    others = [entry for entry in data.of("unlabeled", "test", "holdout") if entry.image not in learnt]
    known = sample_entries([entry for entry in others if entry.label], _MOST)
    images = {entry.image for entry in known}
    return known + sample_entries(
        [each for each in others if each.image not in images], max(0, _UNLABELED - len(known))
    )


def _guesses(store: StorePath, version: Version, entries: list[Entry], progress: Progress) -> list[Guess | None]:
    """None where the file has gone or changed. A class is spelt as the images' labels have it."""
    from pacflow.models.prediction import predict

    listed = [Listed(after_move(entry.uri), 0, "", 0.0, None) for entry in entries]
    spelling = {class_key(entry.label): entry.label for entry in entries if entry.label}
    return [
        Guess(spelling.get(class_key(found.label), found.label), found.confidence or 0)
        if found.image == entry.image
        else None
        for found, entry in zip(predict(store, find_model(version.uri), listed, progress), entries, strict=True)
    ]

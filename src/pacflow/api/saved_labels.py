"""A name's labels as a person looks through and corrects them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pacflow.api.auditing import Suspect, audit_images
from pacflow.api.label_list import LabeledImage, as_stored
from pacflow.api.labeling import labeled_picture
from pacflow.config.settings import GateSettings
from pacflow.data.classes import class_key, sorting_key, spellings
from pacflow.data.confinement import Confined
from pacflow.data.inputs import require_plain_names
from pacflow.data.label_history import Batch, Label
from pacflow.data.ledger import Ledger, ModelFolder
from pacflow.data.listing import Listed
from pacflow.data.snapshot import Snapshot
from pacflow.errors import UserError
from pacflow.progress import Progress
from pacflow.registry.lookup import find_model
from pacflow.runs.added_labels import label_history
from pacflow.runs.pairing import require_own_model
from pacflow.runs.record import RunRecord
from pacflow.store.home import open_store
from pacflow.store.path import content_key

REMEMBERED = 4  # names whose labels stay in memory


@dataclass(frozen=True)
class SavedLabels:
    by_image: dict[str, LabeledImage]
    classes: list[str]
    counts: dict[str, Counter[str]]  # by class, then role
    batches: list[Batch]
    ledger: Ledger
    key: str  # changes with the labels

    def total(self, role: str) -> int:
        return sum(counts[role] for counts in self.counts.values())

    @staticmethod
    def of_class(rows: list[LabeledImage], name: str) -> list[LabeledImage]:
        """All of them, if no class is named."""
        spelt = {label for label in {row.label for row in rows} if class_key(label) == class_key(name)}
        return [row for row in rows if row.label in spelt] if name else rows

    def histories(self, images: Sequence[str]) -> dict[str, list[tuple[Batch, str | None]]]:
        """Each label that these images have been given, the earliest first."""
        found: dict[str, list[tuple[Batch, str | None]]] = {image: [] for image in images}
        for batch in self.batches:
            for change in batch.changes:
                if change.image in found:
                    found[change.image].append((batch, change.label))
        return found


class Edit(NamedTuple):
    image: str
    path: str
    was: str  # its label when the person saw it; empty for none
    label: str  # empty withdraws it


class Edited(NamedTuple):
    batch: int  # 0 if nothing changed
    saved: int
    outdated: int  # left as they were, since someone else has labelled them meanwhile
    unreadable: int  # left out, since their files have gone or changed


def saved_labels(name: str) -> SavedLabels:
    model = ModelFolder(open_store(), name)
    if not model.is_known():
        require_own_model(name)
    return _read(model.place.uri, name, model.stamp())


@lru_cache(maxsize=REMEMBERED)
def _read(place: str, name: str, stamp: tuple[object, ...]) -> SavedLabels:
    history = label_history(open_store(), name)
    batches, ledger = history.batches(), history.model.ledger()
    rows = [row for row in as_stored(history, history.current(batches), ledger) if row.sha256]
    snapshot = RunRecord.last_of(open_store(), name).result_of("prepare")
    known = Snapshot.classes_at(snapshot) if snapshot else find_model(name).spec.classes
    spelling = spellings([*known, *(row.label for row in rows)])
    counts = defaultdict[str, Counter[str]](Counter)
    for (label, role), count in Counter((row.label, row.role) for row in rows).items():
        counts[spelling[class_key(label)]][role] += count
    classes = sorted(spelling.values(), key=sorting_key)
    by_image, key = {row.sha256: row for row in rows}, content_key(str(stamp))
    return SavedLabels(by_image, classes, {name: counts[name] for name in classes}, batches, ledger, key)


def lacking_for_the_gate(name: str, saved: SavedLabels) -> int:
    """Holdout labels, until promotions are verified. Those that wait for a run count."""
    wanted = (image for image, purpose in saved.ledger.wanted.items() if purpose == "holdout")
    waiting = sum(image in saved.by_image and saved.by_image[image].role == "pending" for image in wanted)
    needed = GateSettings(**ModelFolder(open_store(), name).policy().get("gate", {})).min_holdout
    return max(0, needed - saved.total("holdout") - waiting)


def suspects(name: str, saved: SavedLabels, files: Confined, auditing: Progress | None) -> tuple[dict[str, str], bool]:
    """What each doubtful training label looks like, the likeliest mistake first, and whether that is up to date.

    The holdout is left out, since a model's guess would sway its labels.
    """
    file = ModelFolder(open_store(), name).suspects
    found = file.read_json_or({"key": "", "suspects": []})
    if auditing and found["key"] != saved.key:
        blind = {image for image, purpose in saved.ledger.wanted.items() if purpose == "holdout"}
        rows = [row for row in saved.by_image.values() if row.role != "holdout" and row.sha256 not in blind]
        listed = [Listed(e.path, 0, "", 0.0, e.label) for e in rows if e.origin == "added" or files.allows(e.path)]
        audited: list[Suspect] = audit_images(name, listed, auditing, may_be_few=True)
        doubtful = [(each.sha256, each.label, each.guess) for each in audited if each.suspicion > 0]
        file.write_json(found := {"key": saved.key, "suspects": doubtful})
    labels = saved.by_image
    same = {
        image: guess for image, label, guess in found["suspects"] if image in labels and labels[image].label == label
    }
    return same, found["key"] == saved.key


def edit_labels(name: str, edits: Sequence[Edit], new_classes: Sequence[str]) -> Edited:
    """A label is changed only from what the person saw, so a page that was left open overwrites nothing."""
    require_own_model(name)
    history, changes, outdated, unreadable = label_history(open_store(), name), [], 0, 0
    with history.model.lock():
        saved = _read(history.model.place.uri, name, history.model.stamp())
        classes, added = spellings([*saved.classes, *new_classes]), history.current(saved.batches)
        if unknown := [edit.label for edit in edits if edit.label and class_key(edit.label) not in classes]:
            raise UserError(f"There is no class {unknown[0]!r}. Correct it, or add it as a class. Nothing was saved.")
        for edit in edits:
            now, label = saved.by_image.get(edit.image), classes.get(class_key(edit.label))
            require_plain_names(file := Listed(edit.path, 0, "", 0.0, label, sha256=edit.image), "Labels")
            if class_key(present := now.label if now else "") == class_key(edit.label):
                continue
            if class_key(present) != class_key(edit.was):
                outdated += 1
            elif not label and now and now.origin == "files":
                raise UserError(f"The label of {now.path} is in your own files, and can only be taken away there.")
            else:
                try:
                    content = labeled_picture(history, file)
                except UserError:
                    unreadable += 1
                    continue
                path = added[edit.image].path if edit.image in added else edit.path
                changes.append(Label(edit.image, label, path, len(content), now.group if now else ""))
                history.keep(changes[-1], content)
        batch = history.append("the page", changes).number if changes else 0
    return Edited(batch, len(changes), outdated, unreadable)


def mark_unusable(name: str, paths: dict[str, str], usable: Sequence[str] = ()) -> None:
    """`paths` are by image. Images that are `usable` lose the mark."""
    with ModelFolder(open_store(), name).editing() as ledger:
        ledger.unusable = {image: path for image, path in (ledger.unusable | paths).items() if image not in usable}

"""Choosing images to label, and taking their labels in."""

from collections.abc import Sequence
from typing import NamedTuple

from pacflow.api.files import images_for, write_output
from pacflow.data.classes import class_key, likely_meant
from pacflow.data.confinement import Confined
from pacflow.data.label_files import as_csv
from pacflow.data.ledger import Ledger, ModelFolder, Purpose
from pacflow.data.listing import Listed, list_images
from pacflow.data.sampling import stable_sample
from pacflow.data.snapshot import Snapshot
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.lookup import find_model, registered_name
from pacflow.registry.versions import SNAPSHOT, newest_versions, require_model
from pacflow.store import layout
from pacflow.store.files import absolute
from pacflow.store.home import open_path, open_store
from pacflow.store.path import fraction

_CANDIDATES = 10_000


class Suggestion(NamedTuple):
    path: str
    guess: str  # empty for the holdout, where a guess would sway the label in the champion's favour
    confidence: float | None
    purpose: Purpose


def suggest(
    reference: str, listed: Sequence[Listed], count: int, holdout: int, progress: Progress = silent
) -> list[Suggestion]:
    """The ledger notes what each image is wanted for, so its label goes there by whichever way it returns."""
    store, name, model = open_store(), registered_name(reference), find_model(reference)
    if holdout and not name:
        raise UserError("--holdout needs a registered name, since the holdout belongs to one.")
    folder = ModelFolder(store, name) if name else None
    ledger, added = (folder.ledger(), folder.added_labels()) if folder else (Ledger(), {})

    from pacflow.evaluation.suggestion import most_useful
    from pacflow.models.hardware import choose_device
    from pacflow.models.inference import Inference
    from pacflow.models.prediction import predict

    seen = [
        found for found in predict(store, model, stable_sample(listed, "", _CANDIDATES, 7), progress) if found.label
    ]
    pending = {found.image for found in seen if found.path in added}
    done = {*ledger.trained, *ledger.holdout, *ledger.excluded, *pending}
    candidates = sorted(
        {found.image: found for found in seen if found.image not in done}.values(),
        key=lambda found: fraction("holdout", found.image),
    )
    held = candidates[:holdout]
    rest = [found for found in candidates[holdout:] if ledger.wanted.get(found.image) != "holdout"]
    inference, images = Inference(store, model, choose_device(None)), [found.image for found in rest]
    known = sorted(image for image in (*ledger.trained, *pending) if image in inference.cache.shards())
    chosen = most_useful(inference, images, known, count)

    if folder:
        with folder.editing() as ledger:
            ledger.wanted |= {rest[row].image: "train" for row in chosen}
            ledger.wanted |= {found.image: "holdout" for found in held}
    suggestions = [Suggestion(rest[row].path, rest[row].label, rest[row].confidence, "train") for row in chosen]
    return suggestions + [Suggestion(found.path, "", None, "holdout") for found in held]


def suggest_to(reference: str, images: str, count: int, holdout: int, output: str, progress: Progress = silent) -> int:
    """Writes a table to fill in, and returns its length."""
    listed = images_for(images, output)
    if output != "-" and open_path(output).exists():
        raise UserError(f"{output} exists, and may hold labels. Name a new file.")
    suggestions = suggest(reference, listed, count, holdout, progress)
    rows = [(path, "", guess, f"{sure:.2f}" if sure else "", purpose) for path, guess, sure, purpose in suggestions]
    write_output(output, as_csv([("path", "label", "guess", "confidence", "purpose"), *rows]))
    return len(suggestions)


def choose_batch(name: str, files: Confined, count: int, holdout: int, progress: Progress = silent) -> None:
    """From the last run's unlabelled images. The batch is kept until it is saved."""
    store, reference = open_store(), f"models:/{name}@champion"
    snapshots = [layout.snapshot(store, version.tags.get(SNAPSHOT, "")) for version in newest_versions(name, 1)]
    uris = [entry.uri for snapshot in snapshots for entry in Snapshot.load(snapshot).of("unlabeled")]
    if not (listed := [Listed(uri, 0, "", 0.0, None) for uri in uris if files.allows(uri)]):
        raise UserError(f"The images of {name} lie outside the folders that the page may read (pacflow ui --data).")
    if not (images := suggest(reference, listed, count, holdout, progress)):
        raise UserError("There is nothing to label: no image was asked for, or each has a label already.")
    ModelFolder(store, name).to_label.write_json({"classes": find_model(reference).spec.classes, "images": images})


def open_batch(name: str) -> tuple[list[Suggestion], list[str]]:
    """Its images, and the classes to choose from."""
    require_model(name)
    batch = ModelFolder(open_store(), name).to_label.read_json_or({"classes": [], "images": []})
    return [Suggestion(*image) for image in batch["images"]], batch["classes"]


def save_batch(name: str, files: Confined, labels: dict[str, str]) -> None:
    for uri in labels:
        files.require(uri)
    add_labels(name, labels)
    ModelFolder(open_store(), name).to_label.delete()


def add_labels(name: str, labels: dict[str, str]) -> str:
    classes = {class_key(known): known for known in find_model(f"models:/{name}@champion").spec.classes}
    new = {class_key(label): label for label in labels.values() if class_key(label) not in classes}
    for key, label in new.items():
        if meant := likely_meant(key, classes, ()):
            raise UserError(f"The label {label!r} looks like a misspelling of {classes[meant]!r}. Nothing was added.")
    ModelFolder(open_store(), name).add_labels(
        {uri: classes.get(class_key(label), label) for uri, label in labels.items()}
    )
    added = f"Added {len(labels):,} labels to {name}."
    return f"{added} New classes: {', '.join(new.values())}." if new else added


def add_label_file(name: str, location: str) -> str:
    with_labels = [file for file in list_images(open_store().files, absolute(location), "LABELS") if file.label]
    if not with_labels:
        raise UserError(
            f"{location} has no labels. Fill in the table's column 'label', or give a folder of class folders."
        )
    if missing := [file.uri for file in with_labels if not file.stamp]:
        raise UserError(f"{location} names {missing[0]}, which does not exist. Nothing was added.")
    added = add_labels(name, {file.uri: file.label or "" for file in with_labels})
    return f"{added} 'pacflow retrain' uses them."

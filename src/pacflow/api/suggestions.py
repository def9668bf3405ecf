"""Choosing images to label, as a table to fill in or as a batch for the page."""

from collections.abc import Sequence
from typing import NamedTuple

from pacflow.api.files import images_for
from pacflow.api.labeling import add_labels
from pacflow.api.outputs import write_output
from pacflow.data.confinement import Confined
from pacflow.data.ledger import Ledger, ModelFolder, Purpose
from pacflow.data.listing import Listed
from pacflow.data.sampling import stable_sample
from pacflow.data.snapshot import Snapshot
from pacflow.data.tables import as_csv
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.lookup import find_model, registered_name
from pacflow.registry.versions import SNAPSHOT, newest_versions, require_model
from pacflow.runs.added_labels import label_history
from pacflow.runs.pairing import require_own_model
from pacflow.store import layout
from pacflow.store.home import after_move, open_path, open_store, store_or_scratch
from pacflow.store.path import StorePath, fraction

_CANDIDATES = 10_000


class Suggestion(NamedTuple):
    path: str
    guess: str  # empty for the holdout, where a guess would sway the label in the champion's favour
    confidence: float | None
    purpose: Purpose
    sha256: str = ""  # in case the file is overwritten before its label returns


def suggest(
    reference: str, listed: Sequence[Listed], count: int, holdout: int, progress: Progress = silent
) -> list[Suggestion]:
    """The ledger notes what each image is wanted for, so its label goes there by whichever way it returns."""
    with store_or_scratch() as store:
        return _suggest(store, reference, listed, count, holdout, progress)


def _suggest(
    store: StorePath, reference: str, listed: Sequence[Listed], count: int, holdout: int, progress: Progress
) -> list[Suggestion]:
    name, model = registered_name(reference), find_model(reference)
    if name:
        require_own_model(name)
    if holdout and not name:
        raise UserError("--holdout needs a registered name, since the holdout belongs to one.")
    folder = ModelFolder(store, name) if name else None
    ledger, pending = (folder.ledger(), label_history(store, name).current()) if folder and name else (Ledger(), {})

    from pacflow.evaluation.suggestion import most_useful
    from pacflow.models.hardware import choose_device
    from pacflow.models.inference import Inference
    from pacflow.models.prediction import predict

    seen = [
        found for found in predict(store, model, stable_sample(listed, "", _CANDIDATES, 7), progress) if found.label
    ]
    # An image whose label was withdrawn may be asked for again.
    labeled = [image for image, about in (ledger.trained | ledger.holdout).items() if about["origin"] != "added"]
    done = {*labeled, *ledger.excluded, *pending}
    candidates = sorted(
        {found.image: found for found in seen if found.image not in done}.values(),
        key=lambda found: fraction("holdout", found.image),
    )
    held = [found for found in candidates if found.image not in ledger.trained][:holdout]
    blind = {*ledger.holdout, *(found.image for found in held)}
    rest = [found for found in candidates if found.image not in blind and ledger.wanted.get(found.image) != "holdout"]
    inference, images = Inference(store, model, choose_device(None)), [found.image for found in rest]
    known = sorted(image for image in (*ledger.trained, *pending) if image in inference.cache.shards())
    chosen = most_useful(inference, images, known, count)

    if folder:
        with folder.editing() as ledger:
            ledger.wanted |= {rest[row].image: "train" for row in chosen}
            ledger.wanted |= {found.image: "holdout" for found in held}
    suggestions = [Suggestion(*rest[row][:3], "train", rest[row].image) for row in chosen]
    return suggestions + [Suggestion(found.path, "", None, "holdout", found.image) for found in held]


def suggest_to(
    reference: str, images: list[str], count: int, holdout: int, output: str, progress: Progress = silent
) -> int:
    """Writes a table to fill in, and returns its length."""
    listed = images_for(images, output, reference)
    if output != "-" and open_path(output).exists():
        raise UserError(f"{output} exists, and may hold labels. Name a new file.")
    suggestions = suggest(reference, listed, count, holdout, progress)
    rows = [(path, "", guess, f"{sure:.2f}" if sure else "", *rest) for path, guess, sure, *rest in suggestions]
    write_output(output, as_csv([("path", "label", "guess", "confidence", "purpose", "sha256"), *rows]))
    return len(suggestions)


def choose_batch(name: str, files: Confined, count: int, holdout: int, progress: Progress = silent) -> None:
    """From the last run's unlabelled images. The batch is kept until it is saved."""
    store, reference = open_store(), f"models:/{name}@champion"
    snapshots = [layout.snapshot(store, version.tags.get(SNAPSHOT, "")) for version in newest_versions(name, 1)]
    if not all(map(layout.is_whole, snapshots)):
        raise UserError(f"{name} has had no run, so it has no images to choose from. Use 'pacflow suggest'.")
    uris = [after_move(entry.uri) for snapshot in snapshots for entry in Snapshot.load(snapshot).of("unlabeled")]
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
    shown = {image.path: image.sha256 for image in open_batch(name)[0]}
    for uri in labels:
        files.require(uri)
    if listed := [Listed(uri, 0, "", 0.0, label, sha256=shown.get(uri, "")) for uri, label in labels.items()]:
        add_labels(name, listed, "the page")
    ModelFolder(open_store(), name).to_label.delete()

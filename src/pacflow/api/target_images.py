"""The target images that a model is taught or calibrated on, outside a run."""

from pacflow.api.files import images_for
from pacflow.data.packing import ensure_pixels, pack
from pacflow.data.shards import Decoding
from pacflow.data.snapshot import Entry, Snapshot
from pacflow.errors import UserError
from pacflow.progress import Progress
from pacflow.registry.history import snapshots_of
from pacflow.registry.lookup import registered_version
from pacflow.store.home import after_move
from pacflow.store.path import StorePath

_FEWEST = 20


def target_images(
    store: StorePath, reference: str, locations: list[str], decodings: list[Decoding], progress: Progress
) -> list[Entry]:
    """Those at `locations`, or else the training images of the model's run, each decoded in all these ways."""
    if locations:
        packed = pack(
            store, decodings[0], " ".join(locations), images_for(locations, "-", reference), progress=progress
        )
        entries = [Entry("unlabeled", image, None, uri) for uri, image in packed.images.items()]
    elif (version := registered_version(reference)) and (snapshots := list(snapshots_of([version]))):
        entries = _training_entries(snapshots[0])
    else:
        raise UserError(f"No run made {reference}, so its target images are unknown. Give some with --images.")
    for decoding in decodings:
        decoded = ensure_pixels(store, decoding, entries, progress)
        entries = [entry for entry in entries if entry.image in decoded]
    if (count := len({entry.image for entry in entries if entry.role == "unlabeled"})) < _FEWEST:
        raise UserError(f"Only {count} target images can be read, and {_FEWEST} are needed. Give more with --images.")
    return entries


def _training_entries(snapshot: Snapshot) -> list[Entry]:
    entries = snapshot.without_answers().of("source", "labeled", "unlabeled")
    return [entry._replace(uri=after_move(entry.uri)) for entry in entries]

"""The images that the page asks labels for. Many are chosen at once, so that each next batch is there at once."""

from collections.abc import Collection
from typing import NamedTuple

from pacflow.api.files import images_for
from pacflow.api.saved_labels import SavedLabels, saved_labels
from pacflow.api.suggestions import Suggestion, suggest
from pacflow.config.request import validate, with_locations
from pacflow.data.confinement import Confined
from pacflow.data.inputs import list_inputs
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import Listed
from pacflow.data.snapshot import Snapshot
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.runs.record import RunRecord
from pacflow.store.home import after_move, open_store

_TO_TRAIN, _BLIND = 40, 8  # in a batch
_SORTED_TOGETHER = 120  # of about equal use, so that a batch has few classes and large groups
_EXAMPLES = 3


class Group(NamedTuple):
    guess: str  # empty for the holdout
    examples: list[str]  # paths of images that are known to be of that class
    images: list[Suggestion]


class Batch(NamedTuple):
    groups: list[Group]
    left: int  # in the whole queue


def choose_images(
    name: str, files: Confined, count: int, holdout: int, folder: str = "", progress: Progress = silent
) -> None:
    """From `folder`, or else from the name's unlabelled inputs as they are now."""
    store, saved = open_store(), saved_labels(name)
    place = RunRecord.last_of(store, name).result_of("prepare")
    data = Snapshot.load(place) if place else Snapshot([], [])
    listed = images_for([folder], "-", name, files) if folder else _unlabeled_now(name, files)
    others = {after_move(entry.uri) for entry in data.of("source", "validation", "test")}
    others -= {after_move(entry.uri) for entry in data.of("unlabeled")}
    if not (images := suggest(name, [file for file in listed if file.uri not in others], count, holdout, progress)):
        raise UserError("There is nothing to label: no image was asked for, or each has a label already.")
    parts = (images[start : start + _SORTED_TOGETHER] for start in range(0, len(images), _SORTED_TOGETHER))
    ordered = [each for part in parts for each in sorted(part, key=lambda each: (each.guess, -(each.confidence or 0)))]
    ModelFolder(store, name).to_label.write_json({"images": ordered, "examples": _examples(saved, data, files)})


def _unlabeled_now(name: str, files: Confined) -> list[Listed]:
    if not (request := ModelFolder(open_store(), name).last_request()):
        raise UserError(f"{name} has had no run, so its images are unknown. Name a folder of them.")
    data = validate(with_locations(request, lambda _, path: after_move(path))).data
    data = data.model_copy(update=dict.fromkeys(("source", "labeled", "validation", "test")))
    problems: list[str] = []
    inputs = list_inputs(files, data, complain=problems.append).inputs
    if not (listed := [file for each in inputs.values() for file in each if files.allows(file.uri)]):
        raise UserError(
            problems[0] if problems else f"The images of {name} lie outside the folders that the page may read."
        )
    return listed


def _examples(saved: SavedLabels, data: Snapshot, files: Confined) -> dict[str, list[str]]:
    """Of the target where there are any, and never of the holdout."""
    found: dict[str, list[str]] = {}
    own = [(row.label, row.path, row.origin == "added") for row in saved.by_image.values() if row.role == "train"]
    for label, path, is_stored in own + [(e.label or "", e.uri, False) for e in data.of("source")]:
        if len(paths := found.setdefault(label, [])) < _EXAMPLES and (
            is_stored or files.allows(path := after_move(path))
        ):
            paths.append(path)
    return found


def queued(name: str) -> dict[str, Suggestion]:
    """By image, with those that have been dealt with."""
    images = map(Suggestion._make, _stored(name)["images"])
    return {each.sha256: each for each in images if each.sha256}


def next_batch(name: str, saved: SavedLabels) -> Batch:
    examples = _stored(name).get("examples", {})
    waiting = [
        e for e in queued(name).values() if e.sha256 not in saved.by_image and e.sha256 not in saved.ledger.unusable
    ]
    blind = [each for each in waiting if each.purpose == "holdout"]
    to_train = [each for each in waiting if each.purpose == "train"][:_TO_TRAIN]
    groups: dict[str, list[Suggestion]] = {}
    for each in to_train + blind[: _BLIND if to_train else _TO_TRAIN]:
        groups.setdefault(each.guess, []).append(each)
    return Batch([Group(guess, examples.get(guess, []), own) for guess, own in groups.items()], len(waiting))


def skip(name: str, images: Collection[str]) -> None:
    """They may be chosen again another time."""
    model = ModelFolder(open_store(), name)
    with model.lock():
        if images and (stored := _stored(name))["images"]:
            model.to_label.write_json(
                stored | {"images": [each for each in stored["images"] if each[-1] not in images]}
            )


def forget_queue(name: str) -> None:
    ModelFolder(open_store(), name).to_label.delete()


def _stored(name: str) -> dict:
    return ModelFolder(open_store(), name).to_label.read_json_or({"images": []})

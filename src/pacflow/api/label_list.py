"""A name's labelled target images, and the history of those that were added."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from pacflow.config.request import validate, with_locations
from pacflow.data.inputs import list_inputs
from pacflow.data.label_history import Label, LabelHistory
from pacflow.data.ledger import Ledger, ModelFolder
from pacflow.data.snapshot import Snapshot, image_hash
from pacflow.data.tables import as_csv
from pacflow.errors import RunError, UserError
from pacflow.runs.added_labels import label_history, unmatched_labels
from pacflow.runs.pairing import require_own_model
from pacflow.runs.record import RunRecord
from pacflow.store.home import after_move, open_store


class LabeledImage(NamedTuple):
    path: str
    label: str
    role: str  # train, holdout, or pending until a run has given it one
    origin: str  # added, or files
    group: str
    sha256: str


class Change(NamedTuple):
    batch: int
    time: str
    origin: str
    path: str
    label: str  # empty where it was withdrawn
    sha256: str


def list_labels(name: str) -> list[LabeledImage]:
    """Those in the user's files are as the last run found them."""
    history = _history(name)
    paths = _present_paths(history, list((added := history.current()).values()))
    rows = as_stored(history, added, history.model.ledger())
    return sorted(row._replace(path=paths.get(row.sha256, row.path)) for row in rows)


def as_stored(history: LabelHistory, added: dict[str, Label], ledger: Ledger) -> list[LabeledImage]:
    """With the path of the store's copy for each added label, which spares looking for its file."""

    def role(image: str) -> str:
        return "holdout" if image in ledger.holdout else "train" if image in ledger.trained else "pending"

    rows = [
        LabeledImage(history.copy_of(e).uri, e.label or "", role(e.image), "added", e.group, e.image)
        for e in added.values()
    ]
    rows += [
        LabeledImage(path, label, "pending", "added", "", "") for path, label in unmatched_labels(history.model).items()
    ]
    run = RunRecord.last_of(open_store(), history.model.place.name)
    has_files = any(about.get("origin") != "added" for about in (ledger.trained | ledger.holdout).values())
    if has_files and (snapshot := run.result_of("prepare")):
        for entry in Snapshot.load(snapshot, with_answers=True).of("labeled", "holdout"):
            about = ledger.holdout.get(entry.image) or ledger.trained.get(entry.image, {})
            if entry.image not in added and about.get("origin") != "added":
                fields = entry.label or "", role(entry.image), "files", about.get("group", ""), entry.image
                rows.append(LabeledImage(after_move(entry.uri), *fields))
    return rows


def list_changes(name: str) -> list[Change]:
    return [
        Change(
            batch.number,
            f"{datetime.fromtimestamp(batch.at):%Y-%m-%d %H:%M}",
            batch.origin,
            e.path,
            e.label or "",
            e.image,
        )
        for batch in _history(name).batches()
        for e in batch.changes
    ]


def label_table(name: str, with_history: bool) -> bytes:
    return as_csv([Change._fields, *list_changes(name)] if with_history else [LabeledImage._fields, *list_labels(name)])


def _history(name: str) -> LabelHistory:
    store = open_store()
    if not ModelFolder(store, name).is_known():  # else they can be had even if MLflow has lost the name
        require_own_model(name)
    return label_history(store, name)


def _present_paths(history: LabelHistory, labels: list[Label]) -> dict[str, str]:
    """Where each was labelled if it is still there, or its place among the name's inputs, or else the store's copy."""
    files, paths = open_store().files, dict[str, str]()

    def look(uri: str) -> None:
        with suppress(OSError, UserError):
            paths.setdefault(image_hash(files.read(uri)), uri)

    for label in labels:
        look(after_move(label.path))
    if sizes := {label.size for label in labels if label.image not in paths}:
        with suppress(UserError, RunError):
            request = with_locations(history.model.last_request(), lambda _, path: after_move(path))
            data = validate(request).data.model_copy(update={"max_unlabeled": 0})
            for listed in list_inputs(files, data, complain=lambda _: None).inputs.values():
                for file in (file for file in listed if file.size in sizes or 0 in sizes):
                    look(file.uri)
    copies = {label.image: history.copy_of(label) for label in labels if label.image not in paths}
    return {
        e.image: copies[e.image].uri if copies[e.image].exists() else e.path for e in labels if e.image in copies
    } | paths

"""Opening a name's added labels. Format 1 kept them by path, and they are matched to their pictures here."""

from contextlib import suppress

from pacflow.data.label_history import Label, LabelHistory
from pacflow.data.ledger import ModelFolder
from pacflow.data.snapshot import Entry, Snapshot, image_hash
from pacflow.errors import UserError
from pacflow.runs.record import RunRecord
from pacflow.store.home import after_move
from pacflow.store.path import StorePath
from pacflow.tracking.connection import notice_a_move


def label_history(store: StorePath, name: str) -> LabelHistory:
    history = LabelHistory(ModelFolder(store, name))
    if history.model.is_known():
        notice_a_move()
    if unmatched_labels(history.model):
        with history.model.lock():
            _match(store, history)
    return history


def unmatched_labels(model: ModelFolder) -> dict[str, str]:
    """By path. They wait for their file, which no run has seen, to come back."""
    return model.labels_by_path.read_json_or({}).get("labels", {})


def _match(store: StorePath, history: LabelHistory) -> None:
    by_path, file = unmatched_labels(history.model), history.model.labels_by_path
    saved, seen = store.files.stat(file.uri), _sightings(store, history.model.place.name, by_path)
    matched = {}
    for path, label in by_path.items():
        content, now = None, store.files.stat(after_move(path))
        with suppress(OSError, UserError):
            content = store.files.read(now.uri) if now else None
        present = None if content is None else image_hash(content)
        # The first picture that a run took with this label. Later ones at that path may only have inherited it.
        taken = [entry.image for entry in seen[path] if entry.role in ("labeled", "holdout") and entry.label == label]
        is_newer = not now or not saved or now.modified > saved.modified
        if image := taken[0] if taken else seen[path][-1].image if seen[path] and is_newer else present:
            matched[path] = Label(image, label, path, len(content or b"") * (image == present))
            if content is not None and image == present:
                history.keep(matched[path], content)
    if matched:
        known = {change.image for batch in history.batches() for change in batch.changes}
        history.append("labels that were kept by path", [each for each in matched.values() if each.image not in known])
        file.write_json({"format": 1, "labels": {path: by_path[path] for path in by_path if path not in matched}})


def _sightings(store: StorePath, name: str, paths: dict[str, str]) -> dict[str, list[Entry]]:
    """What the name's runs found at these paths, the earliest first."""
    snapshots = dict.fromkeys(run.result_of("prepare") for run in RunRecord.every(store) if run.about.name == name)
    seen: dict[str, list[Entry]] = {path: [] for path in paths}
    for snapshot in filter(None, snapshots):
        for entry in Snapshot.load(snapshot, with_answers=True).entries:
            if entry.uri in seen:
                seen[entry.uri].append(entry)
    return seen

"""A name's versions on images that none of them learnt."""

from dataclasses import replace

from pacflow.data.classes import class_key
from pacflow.data.listing import Listed
from pacflow.data.snapshot import LEARNT_ROLES, Entry, Snapshot, sample_entries
from pacflow.evaluation.summary import FEWEST_MEASURED
from pacflow.progress import Progress
from pacflow.registry.history import Row, snapshots_of
from pacflow.registry.lookup import find_model
from pacflow.registry.versions import Version, find_version
from pacflow.runs.record import RunRecord
from pacflow.store import layout
from pacflow.store.home import after_move, open_store
from pacflow.store.path import StorePath, content_key

_MOST = 2000


def on_same_images(name: str, rows: list[Row], progress: Progress) -> list[Row]:
    """Or the rows as they are, if there are too few such images."""
    store, versions = open_store(), [find_version(name, row.version) for row in rows]
    last = RunRecord.last_of(store, name)
    if len(rows) < 2 or not (snapshot := last.result_of("prepare")):
        return rows
    learnt = {image for data in snapshots_of(versions) for image in data.images(*LEARNT_ROLES)}
    known = Snapshot.load(snapshot, with_answers=True).of("unlabeled", "test", "holdout")
    entries = sample_entries([entry for entry in known if entry.label and entry.image not in learnt], _MOST)
    if len(entries) < FEWEST_MEASURED:
        return rows
    marks = [_marks(store, version, entries, progress) for version in versions]
    shared = [row for row in range(len(entries)) if all(own[row] is not None for own in marks)]
    if len(shared) < FEWEST_MEASURED:
        return rows

    from pacflow.evaluation.metrics import wilson_interval

    def scored(row: Row, own: list[bool | None]) -> Row:
        right = sum(bool(own[k]) for k in shared)
        low, high = wilson_interval(right, len(shared))
        on = f"the same {len(shared):,}"
        return replace(row, accuracy=right / len(shared), accuracy_low=low, accuracy_high=high, accuracy_on=on)

    return list(map(scored, rows, marks))


def _marks(store: StorePath, version: Version, entries: list[Entry], progress: Progress) -> list[bool | None]:
    """Whether it is right on each. None where the file has gone or changed."""
    file = layout.score(store, content_key(version.model_id, [entry[1:] for entry in entries]))
    if (marks := file.read_json_or(None)) is None:
        from pacflow.models.prediction import predict

        listed = [Listed(after_move(entry.uri), 0, "", 0.0, None) for entry in entries]
        pairs = zip(predict(store, find_model(version.uri), listed, progress), entries, strict=True)
        marks = [
            class_key(found.label) == class_key(e.label or "") if found.image == e.image else None for found, e in pairs
        ]
        if None not in marks:  # a file may come back
            file.write_json(marks)
    return marks

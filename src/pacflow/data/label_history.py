"""The labels that were given to a name in pacflow, by the pictures' content, and every change to them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import Listed
from pacflow.errors import UserError
from pacflow.store.path import StorePath

FORMAT = 1


class Label(NamedTuple):
    image: str  # the hash of the file's bytes
    label: str | None  # None withdraws it
    path: str  # where the file was then
    size: int = 0
    group: str = ""


@dataclass(frozen=True)
class Batch:
    number: int
    at: float
    origin: str
    changes: list[Label]


class LabelHistory:
    """Batches are only ever appended. The store keeps each picture, whose file may move or be overwritten."""

    def __init__(self, model: ModelFolder) -> None:
        self.model = model

    def batches(self) -> list[Batch]:
        return [
            Batch(each["number"], each["at"], each["origin"], [Label(**change) for change in each["changes"]])
            for each in self._saved()
        ]

    def current(self, batches: list[Batch] | None = None) -> dict[str, Label]:
        return _after(self.batches() if batches is None else batches)

    def copy_of(self, label: Label) -> StorePath:
        return self.model.labeled_images / f"{label.image}.image"

    def keep(self, label: Label, content: bytes) -> None:
        if not self.copy_of(label).exists():
            self.copy_of(label).write(content)

    def listed(self) -> list[Listed]:
        return [
            Listed(self.copy_of(each).uri, each.size, "", 0.0, each.label, each.group, each.image)
            for each in self.current().values()
        ]

    def append(self, origin: str, changes: Iterable[Label]) -> Batch:
        """Call it under the model's lock."""
        saved = self._saved()
        batch = Batch(len(saved) + 1, time.time(), origin, list(changes))
        saved.append(vars(batch) | {"changes": [change._asdict() for change in batch.changes]})
        self.model.label_history.write_json({"format": FORMAT, "batches": saved})
        return batch

    def _saved(self) -> list[dict[str, Any]]:
        return self.model.label_history.read_json_or({"batches": []})["batches"]

    def reversal(self, number: int) -> list[Label]:
        """The changes that undo a batch, for the images that no later batch has changed again."""
        batches = self.batches()
        if not 1 <= number <= len(batches):
            raise UserError(f"There is no batch {number}. 'pacflow labels NAME --history' lists them.")
        before, now = _after(batches[: number - 1]), _after(batches)
        return [
            before.get(change.image, change._replace(label=None))
            for change in batches[number - 1].changes
            if change.label == (now[change.image].label if change.image in now else None)
        ]

    def spare_copies(self) -> list[StorePath]:
        """Of the images whose labels were withdrawn."""
        withdrawn = {change.image: change for batch in self.batches() for change in batch.changes}.values()
        return [self.copy_of(change) for change in withdrawn if not change.label]


def _after(batches: list[Batch]) -> dict[str, Label]:
    last = {change.image: change for batch in batches for change in batch.changes}
    return {image: change for image, change in last.items() if change.label}

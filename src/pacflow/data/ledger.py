"""What the store remembers about a model's name, across its versions."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from pacflow.config.request import model_name
from pacflow.data.listing import Listed
from pacflow.store import layout
from pacflow.store.path import StorePath

FORMAT = 1
_KEYS = {"trained": "taught", "excluded": "spent"}  # as the file spells these fields
_FIELDS = {key: name for name, key in _KEYS.items()}
Purpose = Literal["train", "holdout"]


@dataclass
class Ledger:
    """All by image hash. An image that is `trained` or `excluded` never enters `holdout`, and none leaves it."""

    trained: dict[str, dict[str, Any]] = field(default_factory=dict)  # its label, origin and versions that learnt it
    holdout: dict[str, dict[str, Any]] = field(default_factory=dict)  # its label and origin
    excluded: list[str] = field(default_factory=list)  # source and validation images
    wanted: dict[str, Purpose] = field(default_factory=dict)  # what `suggest` asked a label for
    format: int = FORMAT


class ModelFolder:
    def __init__(self, store: StorePath, name: str) -> None:
        self.place = layout.model(store, model_name(name))
        self.latest = self.place / "latest.json"  # its last finished run, with the request and the listing
        self.to_label = self.place / "to_label.json"  # what the labelling page is showing
        self._ledger, self._labels = self.place / "ledger.json", self.place / "labels.json"

    def ledger(self) -> Ledger:
        return Ledger(**{_FIELDS.get(key, key): value for key, value in self._ledger.read_json_or({}).items()})

    @contextmanager
    def editing(self) -> Iterator[Ledger]:
        with (self.place / "ledger").lock():
            ledger = self.ledger()
            yield ledger
            self._ledger.write_json({_KEYS.get(name, name): value for name, value in vars(ledger).items()})

    def added_labels(self) -> dict[str, str]:
        """Labels given outside the user's files, by the image's URI."""
        return self._labels.read_json_or({}).get("labels", {})

    def add_labels(self, labels: dict[str, str]) -> None:
        """An empty label takes an earlier one back."""
        with (self.place / "ledger").lock():
            kept = {uri: label for uri, label in (self.added_labels() | labels).items() if label}
            self._labels.write_json({"format": FORMAT, "labels": kept})

    def added_images(self) -> list[Listed]:
        """Those that still exist."""
        labels = self.added_labels()
        with ThreadPoolExecutor(16) as pool:
            return [Listed(*file, labels[file.uri]) for file in pool.map(self.place.files.stat, labels) if file]

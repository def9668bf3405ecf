"""What the store remembers about a model's name, across its versions."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from pacflow.config.request import SettingsDict, model_name, only, overlay
from pacflow.config.settings import NAME, POLICY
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
    unusable: dict[str, str] = field(default_factory=dict)  # their paths. They are neither suggested nor trained on.
    format: int = FORMAT


def model_names(store: StorePath) -> list[str]:
    """The store may be a folder that also holds other things."""
    names = (folder.name for folder in layout.models(store).children() if re.fullmatch(NAME, folder.name))
    return [name for name in names if ModelFolder(store, name).is_known()]


class ModelFolder:
    def __init__(self, store: StorePath, name: str) -> None:
        self.place = layout.models(store) / model_name(name)
        self.latest = self.place / "latest.json"  # its last finished run, with the request and the listing
        self.to_label = self.place / "to_label.json"  # the images that the page will ask labels for
        self.suspects = self.place / "suspects.json"  # the last audit of its labels
        self.label_history, self.labeled_images = self.place / "label_history.json", self.place / "images"
        self.labels_by_path = self.place / "labels.json"  # format 1's, until each has been matched to its picture
        self._ledger, self._policy = self.place / "ledger.json", self.place / "policy.json"

    def ledger(self) -> Ledger:
        return Ledger(**{_FIELDS.get(key, key): value for key, value in self._ledger.read_json_or({}).items()})

    @contextmanager
    def editing(self) -> Iterator[Ledger]:
        with self.lock():
            ledger = self.ledger()
            yield ledger
            self._ledger.write_json({_KEYS.get(name, name): value for name, value in vars(ledger).items()})

    def lock(self) -> AbstractContextManager[None]:
        """Of the ledger, the labels and the policy."""
        return (self.place / "ledger").lock()

    def stamp(self) -> tuple[object, ...]:
        """Changes whenever the labels or their roles may have."""
        files = self._ledger, self.label_history, self.labels_by_path, self.latest
        return tuple(self.place.files.stat(file.uri) for file in files)

    def is_known(self) -> bool:
        return self._ledger.exists()

    def last_request(self) -> SettingsDict:
        return self.latest.read_json_or({}).get("request", {})

    def policy(self) -> SettingsDict:
        """The gate's and retraining's settings. Format 1 kept them only in the last request."""
        saved = self._policy.read_json_or(None)
        return only(self.last_request(), *POLICY) if saved is None else saved

    def change_policy(self, request: SettingsDict) -> None:
        with self.lock():
            self._policy.write_json(overlay(self.policy(), only(request, *POLICY)))

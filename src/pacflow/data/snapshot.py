"""The exact data of a run: a manifest over the shards."""

import hashlib
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pacflow.store.path import StorePath, content_key

FORMAT = 1
Role = Literal["source", "labeled", "unlabeled", "validation", "test", "holdout"]
TRAINING_ROLES: tuple[Role, ...] = ("source", "labeled", "unlabeled")
ROLES: tuple[Role, ...] = (*TRAINING_ROLES, "validation", "test", "holdout")
LEARNT_ROLES: tuple[Role, ...] = ("source", "labeled", "validation")  # whose labels have a say in the model
_ANSWER_ROLES: tuple[Role, ...] = ("unlabeled", "test", "holdout")


def image_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Entry(NamedTuple):
    role: Role
    image: str
    label: str | None
    uri: str

    @property
    def domain(self) -> str:
        return "source" if self.role == "source" else "target"


def sample_entries(entries: Sequence[Entry], most: int | None = None) -> list[Entry]:
    """Distinct images in order of hash, which is as good as random."""
    return sorted({entry.image: entry for entry in entries}.values(), key=lambda entry: entry.image)[:most]


@dataclass
class Snapshot:
    """Labels of unlabelled, test and holdout images are stored apart, where no step that trains reads them."""

    classes: list[str]
    entries: list[Entry]

    def of(self, *roles: Role) -> list[Entry]:
        return [entry for entry in self.entries if entry.role in roles]

    def images(self, *roles: Role) -> list[str]:
        return [entry.image for entry in self.of(*roles)]

    def numbers(self, entries: Sequence[Entry]) -> list[int]:
        """Each entry's class number, or -1 where it has no label."""
        number = {name: index for index, name in enumerate(self.classes)}
        return [-1 if entry.label is None else number[entry.label] for entry in entries]

    def without_answers(self) -> "Snapshot":
        hidden = [entry._replace(label=None) if entry.role in _ANSWER_ROLES else entry for entry in self.entries]
        return Snapshot(self.classes, hidden)

    def without_labels(self, images: Collection[str]) -> "Snapshot":
        """These labelled target images become unlabelled ones."""
        guessed = self.pseudo_labeled().intersection(images)
        entries = [
            entry._replace(role="unlabeled", label=None) if entry.role == "labeled" and entry.image in images else entry
            for entry in self.entries
            if not (entry.role == "source" and entry.image in guessed)
        ]
        return Snapshot(self.classes, entries)

    def pseudo_labeled(self) -> set[str]:
        """Unlabelled images that are source images too, as those are that the user's own model has labelled."""
        return set(self.images("source")).intersection(self.images("unlabeled"))

    def digest(self, *roles: Role) -> str:
        """Names these roles' images and labels, whatever their files are called."""
        return content_key(self.classes, [entry[:3] for entry in self.of(*roles)])

    def save(self, place: StorePath) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        rows = [{**entry._asdict(), "domain": entry.domain} for entry in self.without_answers().entries]
        buffer = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows), buffer)
        (place / "manifest.parquet").write(buffer.getvalue())
        (place / "answers.json").write_json([entry.label for entry in self.of(*_ANSWER_ROLES)])
        (place / "snapshot.json").write_json({"format": FORMAT, "classes": self.classes})

    @staticmethod
    def classes_at(place: StorePath) -> list[str]:
        return (place / "snapshot.json").read_json()["classes"]

    @classmethod
    def load(cls, place: StorePath, with_answers: bool = False) -> Self:
        import pyarrow.parquet as pq

        # With no threads: Arrow's can abort a process that exits soon after reading.
        with pq.ParquetFile((place / "manifest.parquet").fetch(), pre_buffer=False) as file:
            columns = file.read(use_threads=False).to_pydict()
        entries = [Entry(*row) for row in zip(*(columns[name] for name in Entry._fields), strict=True)]
        if with_answers:
            answers = iter((place / "answers.json").read_json())
            entries = [row._replace(label=next(answers)) if row.role in _ANSWER_ROLES else row for row in entries]
        return cls(cls.classes_at(place), entries)

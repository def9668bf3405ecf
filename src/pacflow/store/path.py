"""Paths in the store, and the keys that name results by what they were made from."""

import hashlib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pacflow.store.files import Files


def content_key(*ingredients: Any) -> str:
    """A name for whatever is made from these JSON values."""
    return hashlib.sha256(json.dumps(ingredients, sort_keys=True).encode()).hexdigest()[:32]


def fraction(*ingredients: Any) -> float:
    """A number between 0 and 1 that is as good as random, and always the same for these JSON values."""
    return (int(content_key(*ingredients)[:12], 16) + 0.5) / 16**12


@dataclass(frozen=True)
class StorePath:
    """A file or folder in the store. Like a `Path`, it is extended with `/`."""

    files: Files
    uri: str

    def __truediv__(self, name: str) -> "StorePath":
        return StorePath(self.files, f"{self.uri}/{name}")

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    def exists(self) -> bool:
        return self.files.stat(self.uri) is not None

    def walk(self) -> list["StorePath"]:
        return [StorePath(self.files, file.uri) for file in self.files.walk(self.uri)]

    def children(self) -> list["StorePath"]:
        return [self / name.rstrip("/") for name in self.files.children(self.uri)]

    def lock(self, waiting: Callable[[], None] = lambda: None) -> AbstractContextManager[None]:
        """Keeps every other process, on any machine, out of this folder's lock."""
        return self.files.lock(f"{self.uri}/.lock", waiting)

    def read(self) -> bytes:
        return self.files.read(self.uri)

    def write(self, *parts: bytes | memoryview) -> None:
        self.files.write(self.uri, *parts)

    def read_json(self) -> Any:
        return json.loads(self.read())

    def read_json_or(self, default: Any) -> Any:
        try:
            return self.read_json()
        except FileNotFoundError:
            return default

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value, allow_nan=False).encode())

    def upload(self, path: Path) -> None:
        self.files.upload(path, self.uri)

    def fetch(self) -> Path:
        return self.files.fetch(self.uri)

    def delete(self) -> None:
        self.files.delete(self.uri)

    def size(self) -> int:
        """Of a file, or of all in a folder."""
        file = self.files.stat(self.uri)
        return file.size if file else sum(file.size for file in self.files.walk(self.uri))

    def remove(self) -> None:
        """A file, or a whole folder."""
        self.files.remove(self.uri)

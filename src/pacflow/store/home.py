"""Where things are kept, as the environment says."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from pacflow.store.archives import ArchiveFiles
from pacflow.store.files import Files, absolute, is_remote
from pacflow.store.path import StorePath

_MOVES = "earlier_places.json"


def home() -> Path:
    return Path(absolute(os.environ.get("PACFLOW_HOME") or "pacflow-home"))


def downloads() -> Path:
    """Copies of remote files are no reason to make a home in the current folder."""
    if os.environ.get("PACFLOW_HOME") or home().exists():
        return home() / "downloads"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pacflow")


def open_path(uri: str) -> StorePath:
    return StorePath(_files(downloads()), absolute(uri))


def open_store() -> StorePath:
    return open_path(os.environ.get("PACFLOW_STORE") or str(home() / "store"))


def store_exists() -> bool:
    """Or at least the home that it would be made in."""
    return is_remote(uri := open_store().uri) or (Path(uri) if os.environ.get("PACFLOW_STORE") else home()).exists()


@contextmanager
def store_or_scratch() -> Iterator[StorePath]:
    """For work that only caches there."""
    with tempfile.TemporaryDirectory(prefix="pacflow-") as scratch:
        yield open_store() if store_exists() else open_path(scratch)


def note_move(earlier: str) -> None:
    places = [place for place in _earlier_places() if place != earlier]
    Files().write(str(home() / _MOVES), json.dumps([earlier, *places]).encode())


def after_move(path: str) -> str:
    """Where a file is now that lay in the home before it moved, or that moved along beside it."""
    places = [] if is_remote(path) else _earlier_places()
    if inside := [Path(path).relative_to(place) for place in places if Path(path).is_relative_to(place)]:
        return str(home() / inside[0])
    beside = (
        Path(os.path.normpath(Path(now, os.path.relpath(path, then))))
        for now in (str(home()), *places)
        for then in places
    )
    return path if not places or Path(path).exists() else str(next(filter(Path.exists, beside), path))


def _earlier_places() -> list[str]:
    return StorePath(Files(), str(home() / _MOVES)).read_json_or([])


@cache
def _files(downloads: Path) -> ArchiveFiles:
    return ArchiveFiles(downloads)

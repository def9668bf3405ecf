"""Files named by URI. This class knows the local disk; `pacflow.storage` extends it to S3."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_SYSTEM_NAMES = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"}


class FileInfo(NamedTuple):
    uri: str
    size: int
    stamp: str  # changes whenever the content may have


def is_hidden(name: str) -> bool:
    """Whether an operating system or a tool, and not the user, put this file or folder there."""
    return name.startswith(".") or name in _SYSTEM_NAMES


def is_remote(uri: str) -> bool:
    return "://" in uri


def absolute(location: str) -> str:
    """The same place, named so that any process finds it."""
    if is_remote(location):
        return location.rstrip("/")
    return os.path.normpath(Path(location).expanduser().absolute())


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


class Files:
    def stat(self, uri: str) -> FileInfo | None:
        """The file's size and stamp, or None if it is missing or a folder."""
        path = Path(uri)
        if not path.is_file():
            return None
        status = path.stat()
        # The change time catches a file replaced by a copy that kept its size and modification time.
        return FileInfo(uri, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")

    def walk(self, uri: str) -> list[FileInfo]:
        """Every visible file below a folder, sorted. A broken link is listed, so that reading it reports it."""
        return sorted(self._walk(Path(uri), frozenset())) if Path(uri).is_dir() else []

    def _walk(self, folder: Path, ancestors: frozenset[Path]) -> Iterator[FileInfo]:
        real = folder.resolve()
        if real in ancestors:  # a link back up the tree
            return
        for path in folder.iterdir():
            if is_hidden(path.name):
                continue
            if path.is_dir():
                yield from self._walk(path, ancestors | {real})
            else:
                yield self.stat(str(path)) or FileInfo(str(path), 0, "")

    def read(self, uri: str) -> bytes:
        return Path(uri).read_bytes()

    def write(self, uri: str, content: bytes) -> None:
        with written_aside(Path(uri)) as scratch:
            scratch.write_bytes(content)

    def upload(self, path: Path, uri: str) -> None:
        with written_aside(Path(uri)) as scratch:
            shutil.copyfile(path, scratch)

    def fetch(self, uri: str) -> Path:
        """A path on this machine with the file's content."""
        return Path(uri)

    def delete(self, uri: str) -> None:
        Path(uri).unlink(missing_ok=True)

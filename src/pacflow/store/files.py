"""Files named by URI. This class knows the local disk; `S3Files` extends it to S3."""

import errno
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock, Timeout

_SYSTEM_NAMES = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"}
_LONGEST_WRITE = 3600


class FileInfo(NamedTuple):
    uri: str
    size: int
    stamp: str  # changes whenever the content may have
    modified: float = 0.0  # seconds since 1970


def is_hidden(name: str) -> bool:
    """Whether an operating system or a tool, and not the user, put this file or folder there."""
    return name.startswith(".") or name in _SYSTEM_NAMES


def is_remote(uri: str) -> bool:
    return "://" in uri


def absolute(location: str) -> str:
    """The same place, named so that any process finds it."""
    if is_remote(location):
        return location.rstrip("/")
    return os.path.normpath(Path(os.path.expanduser(location)).absolute())  # noqa: PTH111 (Path's raises on ~photos)


def real_path(uri: str) -> str:
    return uri if is_remote(uri) else os.path.realpath(uri)


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def abandoned_scratch(folder: Path) -> Iterator[Path]:
    """What `written_aside` left below a folder when its process was killed."""
    for path in folder.rglob(".*.partial"):
        writer = path.suffixes[0][1:]
        with suppress(FileNotFoundError):
            is_recent = time.time() - path.lstat().st_mtime < _LONGEST_WRITE
            if not (is_recent and writer.isdecimal() and psutil.pid_exists(int(writer))):
                yield path


class Files:
    def allows(self, uri: str) -> bool:
        return True

    def stat(self, uri: str) -> FileInfo | None:
        """The file's size and stamp, or None if it is missing or a folder."""
        try:
            status = os.stat(uri)  # noqa: PTH116 (a Path for each of a million files doubles the time of a listing)
        except PermissionError:
            raise
        except (OSError, ValueError):
            return None
        # The change time catches a file replaced by a copy that kept its size and modification time.
        stamp = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
        return FileInfo(uri, status.st_size, stamp, status.st_mtime) if stat.S_ISREG(status.st_mode) else None

    def walk(self, uri: str) -> list[FileInfo]:
        """Every visible file below a folder, sorted. A broken link is listed, so that reading it reports it."""
        return sorted(self._walk(Path(uri), frozenset())) if Path(uri).is_dir() else []

    def _walk(self, folder: Path, ancestors: frozenset[Path]) -> Iterator[FileInfo]:
        real = folder.resolve()
        if real in ancestors:  # a link back up the tree
            return
        for entry in os.scandir(folder):
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from self._walk(Path(entry), ancestors | {real})
            else:
                yield self.stat(entry.path) or FileInfo(entry.path, 0, "")

    def children(self, uri: str) -> list[str]:
        """The sorted names directly in a folder. Those of folders end in a slash."""
        entries = list(os.scandir(uri)) if Path(uri).is_dir() else []
        return sorted(entry.name + "/" * entry.is_dir() for entry in entries if not is_hidden(entry.name))

    def read(self, uri: str) -> bytes:
        # Without the flag, opening a named pipe would wait for a writer.
        with open(uri, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise OSError(errno.EINVAL, "it is a pipe or a device, not a file", uri)
            return file.read()

    def write(self, uri: str, *parts: bytes | memoryview) -> None:
        with written_aside(Path(uri)) as scratch, scratch.open("wb") as file:
            file.writelines(parts)

    def upload(self, path: Path, uri: str) -> None:
        with written_aside(Path(uri)) as scratch:
            shutil.copyfile(path, scratch)

    def fetch(self, uri: str) -> Path:
        """A path on this machine with the file's content."""
        return Path(uri)

    def delete(self, uri: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            Path(uri).unlink()

    def remove(self, uri: str) -> None:
        if Path(uri).is_dir():
            shutil.rmtree(uri)
        self.delete(uri)

    def confirm_locks(self) -> None:
        """Raises if a lock that this thread took has passed to another. One on a disk never does."""

    @contextmanager
    def lock(self, uri: str, waiting: Callable[[], None]) -> Iterator[None]:
        """Held by one process at a time, and freed if that one dies. `waiting` is called while another has it."""
        Path(uri).parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(uri)
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=1)
                break
            waiting()
        try:
            yield
        finally:
            lock.release()

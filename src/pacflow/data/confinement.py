"""Reading only below certain folders, wherever links and label files lead."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pacflow.errors import UserError
from pacflow.store.files import FileInfo, Files, real_path

OUTSIDE = "lies, or leads, outside the folders that the page may read (pacflow ui --data)."


class Confined(Files):
    """For reading. With no roots, everything is allowed."""

    def __init__(self, files: Files, roots: Sequence[str]) -> None:
        self._files, self._roots = files, tuple(f"{real_path(root).rstrip('/')}/" for root in roots)

    def allows(self, uri: str) -> bool:
        if not self._roots:
            return True
        return (
            "\0" not in uri and f"{(real := real_path(uri))}/".startswith(self._roots) and ".." not in real.split("/")
        )

    def require(self, uri: str) -> None:
        if not self.allows(uri):
            raise UserError(f"{uri} {OUTSIDE}")

    def stat(self, uri: str) -> FileInfo | None:
        return self._files.stat(uri) if self.allows(uri) else None

    def read(self, uri: str) -> bytes:
        self.require(uri)
        return self._files.read(uri)

    def fetch(self, uri: str) -> Path:
        self.require(uri)
        return self._files.fetch(uri)

    def children(self, uri: str) -> list[str]:
        self.require(uri)
        return self._files.children(uri)

    def walk(self, uri: str) -> list[FileInfo]:
        self.require(uri)
        return super().walk(uri) if self._roots and Path(uri).is_dir() else self._files.walk(uri)

    def _walk(self, folder: Path, ancestors: frozenset[Path]) -> Iterator[FileInfo]:
        self.require(str(folder))
        return super()._walk(folder, ancestors)

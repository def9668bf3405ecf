"""Zip archives, and Parquet files that hold images, read in place as if they were folders."""

import errno
import re
import threading
import zipfile
import zlib
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from pacflow.errors import UserError
from pacflow.store.files import FileInfo, is_hidden
from pacflow.store.s3 import S3Files

_ARCHIVE = re.compile(r"(.+?\.(?:zip|parquet))(?:/(.*))?", re.IGNORECASE | re.DOTALL)
_LARGEST_MEMBER = 2**30


def embedded_image(row: int) -> str:
    """What a row's image is called below its Parquet file."""
    return f"{row:07}.image"


def image_column(parquet: Any) -> str | None:
    """The one with bytes, which Hugging Face nests beside a path."""
    columns = (parquet.schema.column(number) for number in range(len(parquet.schema)))
    return next((c.path for c in columns if c.physical_type == "BYTE_ARRAY" and c.logical_type.type == "NONE"), None)


class _Zip:
    def __init__(self, path: Path) -> None:
        self._zip = zipfile.ZipFile(path, metadata_encoding="utf-8")
        files = (info for info in self._zip.infolist() if not info.is_dir())
        self._infos = {info.filename.replace("\\", "/").removeprefix("./"): info for info in files}
        self.members = {name: (info.file_size, str(info.CRC)) for name, info in self._infos.items()}

    def read(self, member: str) -> bytes:
        if self._infos[member].file_size > _LARGEST_MEMBER:
            raise OSError(errno.EFBIG, "it unpacks to over 1 GiB")
        try:
            return self._zip.read(self._infos[member])
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:  # damaged, or with a password
            raise OSError(errno.EIO, str(error)) from error


class _Parquet:
    def __init__(self, path: Path, stamp: str) -> None:
        import pyarrow.parquet as pq

        self._file, self._lock = pq.ParquetFile(path, pre_buffer=False), threading.Lock()
        self._column, about = image_column(self._file), self._file.metadata
        self._starts = [0, *accumulate(about.row_group(number).num_rows for number in range(about.num_row_groups))]
        self.members = {embedded_image(row): (0, stamp) for row in range(about.num_rows if self._column else 0)}
        self._group = lru_cache(maxsize=2)(self._read_group)

    def _read_group(self, number: int) -> list[bytes | None]:
        return self._file.read_row_group(number, [self._column], use_threads=False).flatten().column(0).to_pylist()

    def read(self, member: str) -> bytes:
        row = int(member.partition(".")[0])
        number = bisect_right(self._starts, row) - 1
        with self._lock:
            return self._group(number)[row - self._starts[number]] or b""


class ArchiveFiles(S3Files):
    """A member's address is the archive's, then its own: `photos.zip/cat/1.jpg`."""

    def __init__(self, downloads: Path) -> None:
        super().__init__(downloads)
        self._lock, self._open = threading.Lock(), lru_cache(maxsize=8)(self._open_archive)

    def _open_archive(self, file: FileInfo) -> _Zip | _Parquet:
        path = self.fetch(file.uri)
        try:
            return _Zip(path) if file.uri.lower().endswith(".zip") else _Parquet(path, file.stamp)
        except UnicodeDecodeError:
            raise UserError(f"The names in {file.uri} are not UTF-8. Unpack it, and give the folder.") from None
        except (zipfile.BadZipFile, ValueError) as error:
            raise UserError(f"{file.uri} cannot be read: {error}. Is it whole?") from None

    def _inside(self, uri: str) -> tuple[FileInfo, _Zip | _Parquet, str] | None:
        if (match := _ARCHIVE.fullmatch(uri)) and (file := super().stat(match[1])):
            with self._lock:
                return file, self._open(file), match[2] or ""
        return None

    def _member(self, uri: str) -> tuple[FileInfo, _Zip | _Parquet, str] | None:
        return self._inside(uri) if ".zip/" in uri.lower() or ".parquet/" in uri.lower() else None

    def stat(self, uri: str) -> FileInfo | None:
        if not (inside := self._member(uri)):
            return super().stat(uri)
        file, archive, member = inside
        return FileInfo(uri, *archive.members[member], file.modified) if member in archive.members else None

    def walk(self, uri: str) -> list[FileInfo]:
        if not (inside := self._inside(uri)):
            return super().walk(uri)
        file, archive, folder = inside
        return sorted(
            FileInfo(f"{file.uri}/{name}", *about, file.modified)
            for name, about in archive.members.items()
            if name.startswith(f"{folder}/".lstrip("/")) and not any(map(is_hidden, name.split("/")))
        )

    def read(self, uri: str) -> bytes:
        if not (inside := self._member(uri)):
            return super().read(uri)
        _, archive, member = inside
        if member not in archive.members:
            raise FileNotFoundError(errno.ENOENT, "No such file", uri)
        return archive.read(member)

"""Finding the files that a table's rows name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import unquote

from pacflow.data.columns import Row, is_image, whole_number
from pacflow.errors import UserError
from pacflow.store.files import FileInfo, Files, absolute, is_remote

_LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:upload/(?:\d+/)?|local-files/\?d=)(.+)")
_UPLOADED = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts this before a file's name
_ELSEWHERE = re.compile(r"/|[A-Za-z]:/|https?://")  # a whole path, perhaps of another machine
_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")
_IMAGE_FOLDERS = ("images", "imgs", "img", "jpegimages")


def locate(files: Files, rows: list[Row], table: str, root: str | None) -> list[FileInfo]:
    """A missing file has no stamp. It stays listed, to be reported with the unreadable ones."""
    sample = rows[:: max(1, len(rows) // 20)]
    for folder in [root] if root else _folders_above(table):
        if any(_stat(files, folder, row.path).stamp for row in sample):
            if not is_remote(_join(folder, rows[0].path)):
                return [_stat(files, folder, row.path) for row in rows]
            with ThreadPoolExecutor(16) as pool:
                return list(pool.map(_stat, [files] * len(rows), [folder] * len(rows), [row.path for row in rows]))
    folder = root or table.rpartition("/")[0]
    found = _search(_images_near(files, table, root), rows, table)
    return [file or FileInfo(_join(folder, row.path), 0, "") for file, row in zip(found, rows, strict=True)]


def _stat(files: Files, root: str, path: str) -> FileInfo:
    """A Mac stores an accent apart from its letter, and a table seldom does."""
    if path.startswith(("http://", "https://")):
        return FileInfo(path, 0, "")
    folder, name = posixpath.split(path)
    forms = () if path.isascii() else _FORMS
    others = [
        posixpath.join(unicodedata.normalize(a, folder), unicodedata.normalize(b, name)) for a in forms for b in forms
    ]
    stats = (files.stat(_join(root, each)) for each in (path, *others))
    return next(filter(None, stats), None) or FileInfo(_join(root, path), 0, "")


def _join(root: str, path: str) -> str:
    if is_remote(path) or Path(path).is_absolute():
        return path
    if not is_remote(root):
        return absolute(f"{root}/{path}")
    scheme, _, prefix = root.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{prefix}/{path}')}"


def _folders_above(uri: str) -> Iterator[str]:
    """Relative paths start at the table's folder or, as in the published lists, at a folder above it."""
    if not is_remote(uri):
        yield from map(str, Path(uri).parents)
        return
    while uri.count("/") > 2:
        uri = uri.rpartition("/")[0]
        yield uri


def _images_near(files: Files, table: str, root: str | None) -> list[FileInfo]:
    def below(*folders: str) -> list[FileInfo]:
        return [file for folder in folders for file in files.walk(folder) if is_image(file.uri)]

    own, *above = _folders_above(table)
    siblings = [f"{folder}/{name}" for folder in above[:1] for name in (*_IMAGE_FOLDERS, PurePosixPath(table).stem)]
    return below(root) if root else below(own) or below(*filter(files.allows, siblings))


def _parts(path: str) -> list[str]:
    """From the name upwards, spelt so that what a spreadsheet or another system does to a name does not matter."""
    *folders, name = unicodedata.normalize("NFC", path).casefold().split("/")
    stem = whole_number(name.rpartition(".")[0] if is_image(name) else name)
    return [stem.lstrip("0") if stem.isdecimal() else stem, *(part for part in folders[::-1] if part not in ("", "."))]


def _search(images: list[FileInfo], rows: list[Row], table: str) -> list[FileInfo | None]:
    by_name: dict[str, list[tuple[list[str], FileInfo]]] = defaultdict(list)
    for file in images:
        parts = _parts(file.uri)
        by_name[parts[0]].append((parts, file))
    hints = set(re.split(r"[\W_]+", PurePosixPath(table).stem.casefold()))  # train.csv is about train/

    def find(row: Row) -> FileInfo | None:
        served = _LABEL_STUDIO.fullmatch(row.path)
        wanted = _parts(unquote(served[1]) if served else row.path)
        alike = by_name.get(wanted[0]) or by_name.get(_parts(_UPLOADED.sub("", wanted[0]))[0] if served else "/", [])

        def fit(parts: list[str], file: FileInfo) -> tuple[int, bool, bool, bool]:
            shared = len(posixpath.commonprefix([parts[1:], wanted[1:]]))
            folders = {word for part in parts[1:3] for word in re.split(r"[\W_]+", part)}
            is_exact = file.uri.endswith(f"/{row.path}")
            return shared, is_exact, bool(hints & folders), (row.label or "").casefold() == parts[1]

        ranked = sorted(((fit(*each), each[1]) for each in alike), reverse=True)
        if not ranked or (ranked[0][0][0] < len(wanted) - 1 and not _ELSEWHERE.match(row.path)):
            return None
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise UserError(
                f"{table}, line {row.line}: {row.path} may be {ranked[1][1].uri} or {ranked[0][1].uri}. "
                "Name the folder of the images with --set data.root=DIR, or write whole paths."
            )
        return ranked[0][1]

    return list(map(find, rows))

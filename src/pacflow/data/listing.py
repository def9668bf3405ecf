"""Which images a location holds, and their labels, without reading any of them."""

import posixpath
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from pacflow.data.label_files import IMAGE_SUFFIXES, Row, read_label_file
from pacflow.errors import UserError
from pacflow.store.files import FileInfo, Files, absolute, is_remote


class Listed(NamedTuple):
    uri: str
    size: int
    stamp: str
    modified: float
    label: str | None


def list_images(files: Files, location: str, what: str, root: str | None = None) -> list[Listed]:
    """`location` is a folder, an S3 prefix, a label file or one image; `what` names it in messages."""
    try:
        listed = _list(files, location, root)
    except PermissionError as error:
        raise UserError(f"{what}: no permission to read {error.filename}.") from None
    if not listed:
        if is_remote(location) or Path(location).exists():
            raise UserError(f"{what}: there are no images in {location}. Check the path.")
        raise UserError(f"{what}: {location} does not exist. Check the path.")
    return listed


def _list(files: Files, location: str, root: str | None) -> list[Listed]:
    file = files.stat(location)
    if file is None:
        return _list_folder(files, location)
    if _is_image(location):
        return [Listed(*file, None)]
    rows = read_label_file(files.read(location), location)
    return _list_rows(files, rows, root or _find_root(files, rows, location)) if rows else []


def _is_image(uri: str) -> bool:
    return uri.lower().endswith(IMAGE_SUFFIXES)


def _list_folder(files: Files, folder: str) -> list[Listed]:
    """The class is the first folder level at which the images differ, so a wrapper such as `images/` is passed over."""
    found = [file for file in files.walk(folder) if _is_image(file.uri)]
    folders = [file.uri[len(folder) :].lstrip("/").split("/")[:-1] for file in found]
    level = 0
    while len({tuple(parts[: level + 1]) for parts in folders}) == 1 and len(folders[0]) > level:
        level += 1
    if all(len(parts) == level for parts in folders):  # all in one folder: a single class, or none
        level -= 1
    return [
        Listed(*file, parts[level] if 0 <= level < len(parts) else None)
        for file, parts in zip(found, folders, strict=True)
    ]


def _list_rows(files: Files, rows: list[Row], root: str) -> list[Listed]:
    uris = [_join(root, row.path) for row in rows]
    with ThreadPoolExecutor(16) as pool:
        stats = pool.map(files.stat, uris) if is_remote(uris[0]) else map(files.stat, uris)
        # A missing file stays listed, to be reported with the unreadable ones.
        return [
            Listed(*(stat or FileInfo(uri, 0, "")), row.label) for row, uri, stat in zip(rows, uris, stats, strict=True)
        ]


def _join(root: str, path: str) -> str:
    if is_remote(path) or Path(path).is_absolute():
        return path
    if not is_remote(root):
        return absolute(f"{root}/{path}")
    scheme, _, prefix = root.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{prefix}/{path}')}"


def _find_root(files: Files, rows: list[Row], label_file: str) -> str:
    """Relative paths start at the label file's folder or, as in the published lists, at a folder above it."""
    sample = rows[:: max(1, len(rows) // 20)]
    for root in _folders_above(label_file):
        if any(files.stat(_join(root, row.path)) for row in sample):
            return root
    raise UserError(
        f"{label_file}, line {rows[0].line}: {rows[0].path} is neither beside this file nor under a folder above it. "
        "Name the folder that its paths start from with --set data.root=DIR."
    )


def _folders_above(uri: str) -> Iterator[str]:
    if not is_remote(uri):
        yield from map(str, Path(uri).parents)
        return
    while uri.count("/") > 2:
        uri = uri.rpartition("/")[0]
        yield uri

"""Which images a location holds, and their labels, without reading any of them."""

import mimetypes
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pacflow.config.settings import TableSettings
from pacflow.data import exports
from pacflow.data.columns import Columns, NoLabelColumn, is_image, rows_of
from pacflow.data.folders import classes_and_splits, split_of
from pacflow.data.label_files import LabelFile, read_label_file
from pacflow.data.locating import locate
from pacflow.errors import UserError
from pacflow.store.files import FileInfo, Files, is_remote

# Hugging Face's, Roboflow's and CVAT's.
OWN_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv", "annotations.xml")
_UNREAD = (".tar", ".tgz", ".gz", ".7z", ".rar", ".xlsx", ".xls", ".ods")
# Of a data set's splits, the first of these that it has. Training takes all but the test images.
_SPLITS_FOR = {"test": ("test", "validation"), "validation": ("validation",)}
_TRAINING = ("source", "labeled")


class Listed(NamedTuple):
    uri: str
    size: int
    stamp: str
    modified: float
    label: str | None
    group: str = ""
    sha256: str = ""  # if the label is known to be about this very picture


@dataclass
class Listing:
    images: list[Listed]
    tables: list[str] = field(default_factory=list)  # the label files that were read
    is_list: bool = False
    notices: list[str] = field(default_factory=list)
    cells: dict[str, dict[str, str]] = field(default_factory=dict)  # by URI, those of a table's further columns


def list_images(
    files: Files,
    location: str,
    what: str,
    role: str = "unlabeled",
    settings: TableSettings | None = None,
    allow_missing: bool = False,
) -> Listing:
    """`location` is a folder, an S3 prefix, an archive, a label file or one image; `what` names it in messages."""
    lister = _Lister(files, role, settings or TableSettings(), allow_missing)
    try:
        listing = lister.of_location(location)
    except PermissionError as error:
        raise UserError(f"{what}: no permission to read {error.filename}.") from None
    if not listing.images:
        if is_remote(location) or Path(location).exists():
            raise UserError(f"{what}: there are no images in {location}. Check the path.")
        raise no_such_input(what, location)
    return listing


def no_such_input(what: str, location: str) -> UserError:
    return UserError(f"{what}: {location} does not exist. Check the path.")


@dataclass
class _Lister:
    files: Files
    role: str
    settings: TableSettings
    allow_missing: bool  # even if none of a table's files is there

    def of_location(self, location: str) -> Listing:
        file = self.files.stat(location)
        if file is None or location.lower().endswith(".zip"):
            return self._of_folder(location)
        if location.lower().endswith(_UNREAD):
            raise UserError(f"{location} is of a kind that is not read. Unpack an archive, or save a table as CSV.")
        if is_image(location) or location.endswith(".image"):
            return Listing([Listed(*file, None)])
        return self._of_table(location, self.settings.root)

    def _of_table(self, uri: str, root: str | None = None) -> Listing:
        given = self.settings
        columns = Columns(given.path_column, given.label_column, given.group_column, self.role != "unlabeled")
        if uri.lower().endswith(exports.SUFFIXES):
            rows, is_list = LabelFile(rows_of(exports.read_export(self.files, uri), uri, columns))
        else:
            rows, is_list = read_label_file(self.files.read(uri), uri, columns)
        found = locate(self.files, rows, uri, root) if rows else []
        if rows and not any(file.stamp for file in found) and not (self.allow_missing or rows[0].sha256):
            raise UserError(
                f"{uri}, line {rows[0].line}: {rows[0].path} is not in {root or uri.rpartition('/')[0]}, below it or "
                "above it. Name the folder of the images with --set data.root=DIR."
            )
        pairs = list(zip(found, rows, strict=True))
        listed = [Listed(*file, row.label, row.group, row.sha256) for file, row in pairs]
        return Listing(listed, [uri], is_list, cells={file.uri: dict(row.others) for file, row in pairs if row.others})

    def _of_folder(self, folder: str) -> Listing:
        found = self.files.walk(folder)
        for uri in (file.uri for file in found if not file.stamp and not is_image(file.uri)):
            if not Path(uri).exists() and not mimetypes.guess_type(uri)[0]:
                raise UserError(f"The link {uri} leads nowhere, so images may be missing. Mend or remove it.")
        images, others = [file for file in found if is_image(file.uri)], [f.uri for f in found if not is_image(f.uri)]
        if not images:
            return self._of_tables(folder, [uri for uri in others if uri.endswith(".parquet")])
        if self.role == "unlabeled":
            return self._by_folders(folder, images)
        with suppress(NoLabelColumn):  # it may hold only captions
            listing = self._of_tables(folder, [uri for uri in others if uri.rpartition("/")[2] in OWN_TABLES])
            if any(file.label for file in listing.images):
                return listing
        listing = self._by_folders(folder, images)
        tables = [uri for uri in others if uri.lower().endswith((".csv", ".tsv", *exports.SUFFIXES))]
        tables = [uri for uri in tables if "submission" not in uri.rpartition("/")[2]]
        classes = {file.label for file in listing.images} - {None}
        if len(classes) > 1 or not tables:
            return listing
        # A lone folder may be a class, or only where the table's images lie.
        with suppress(*[UserError] * len(classes)):
            if len(tables) > 1 and not all(split_of(uri[len(folder) :]) for uri in tables):
                raise UserError(f"{folder} has no class folders, and several tables. Name the one that has the labels.")
            from_tables = self._of_tables(folder, tables)
            return from_tables if any(file.label for file in from_tables.images) else listing
        return listing

    def _by_folders(self, folder: str, images: list[FileInfo]) -> Listing:
        found = classes_and_splits([file.uri[len(folder) :].lstrip("/").split("/")[:-1] for file in images])
        listed = [Listed(*file, label) for file, (label, _) in zip(images, found, strict=True)]
        return self._own_splits(folder, Listing(listed), [split for _, split in found])

    def _of_tables(self, folder: str, tables: list[str]) -> Listing:
        parts = [(self._of_table(uri), split_of(uri[len(folder) :])) for uri in tables]
        listing = Listing([file for part, _ in parts for file in part.images], tables)
        listing.cells = {uri: cells for part, _ in parts for uri, cells in part.cells.items()}
        return self._own_splits(folder, listing, [split for part, split in parts for _ in part.images])

    def _own_splits(self, folder: str, listing: Listing, splits: list[str | None]) -> Listing:
        present = {split for split, file in zip(splits, listing.images, strict=True) if file.label}
        if self.role in _TRAINING and "train" in present:
            wanted = {*splits} - {"test"}
        else:
            wanted = next(({split} for split in _SPLITS_FOR.get(self.role, ()) if split in present), {*splits})
        if left := sorted(split or "other" for split in {*splits} - wanted):
            listing.images = [file for file, split in zip(listing.images, splits, strict=True) if split in wanted]
            listing.notices.append(f"{folder} is a data set with splits. Its {' and '.join(left)} images are left out.")
        return listing

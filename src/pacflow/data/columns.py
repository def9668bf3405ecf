"""Which column of a table holds the images, which the labels, and which the groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from pacflow.data.tables import Table
from pacflow.errors import UserError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
PATH_HEADERS = ("path", "filepath", "file_path", "image_path", "filename", "file_name", "file", "image")
ID_HEADERS = ("image_id", "imageid", "image_name", "img_id", "img", "id_code", "id", "name")
_LABEL_HEADERS = ("label", "class", "class_name", "category", "labels", "choice")
_GROUP_HEADERS = ("group", *(f"{name}{end}" for name in ("patient", "video", "lot") for end in ("", "_id")))
_NO_LABELS = {
    *("index", "unnamed:_0", "split", "width", "height", "sha256", "guess", "confidence", "purpose"),
    *("note", "notes", "remark", "remarks", "comment", "comments"),
    *("annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"),  # Label Studio's
    *(*PATH_HEADERS, *ID_HEADERS, *_GROUP_HEADERS),
}
_NUMBER = re.compile(r"-?\d{1,30}(?:(?:[.,]\d+)?[eE][+-]\d\d?|[.,]\d+)")
_TRUTH = {"1": True, "true": True, "0": False, "false": False, "": False}
_SAMPLE = 200


class Row(NamedTuple):
    line: int
    path: str
    label: str | None
    group: str = ""
    sha256: str = ""  # of the picture that the row was written about
    others: tuple[tuple[str, str], ...] = ()  # its further cells, by their columns' names


@dataclass(frozen=True)
class Columns:
    """What the user said of them."""

    path: str | None = None
    label: str | None = None
    group: str | None = None
    needs_labels: bool = True  # so a column may be the labels' whatever it is called


class NoLabelColumn(UserError):
    pass


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def column_key(name: str) -> str:
    return "_".join(name.casefold().split())


def whole_number(text: str) -> str:
    """pandas writes 1 as 1.0 once a column has a gap, and NumPy as 1.000e+00."""
    if _NUMBER.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return str(int(number))
    return text


def rows_of(table: Table, name: str, given: Columns) -> list[Row]:
    if not table.records:
        return []
    keys = list(map(column_key, table.columns))
    values = list(zip(*(record.cells for record in table.records), strict=True))

    def named(wanted: str | None, setting: str, usual: Sequence[str]) -> int | None:
        # A run may have several tables, of which only some have odd names.
        is_plain = {"path", "label"} <= set(keys) and set(keys) <= {"label", *_NO_LABELS}
        if wanted and column_key(wanted) not in keys and not is_plain and given.needs_labels:
            raise UserError(f"{name} has no column {wanted!r} (data.{setting}). It has {_names(table)}.")
        return next((keys.index(key) for key in (column_key(wanted or "\0"), *usual) if key in keys), None)

    path = named(given.path, "path_column", ())
    path = _path_column(table, keys, values, name) if path is None else path
    label, group = (
        named(given.label, "label_column", _LABEL_HEADERS),
        named(given.group, "group_column", _GROUP_HEADERS),
    )
    blank = [""] * len(table.records)
    if label is not None:
        labels = list(values[label])
    else:
        others = [k for k, key in enumerate(keys) if k not in (path, group) and key not in _NO_LABELS]
        labels = _other_labels(table, values, others, name) if given.needs_labels else blank
    if all(whole_number(text).lstrip("-").isdecimal() for text in labels if text):
        labels = list(map(whole_number, labels))
    if "" in values[path]:
        line = table.records[values[path].index("")].line
        raise UserError(f"{name}, line {line}: the path is empty. Fill it in or remove the row.")
    groups = blank if group is None or group == label else list(map(whole_number, values[group]))
    hashes = values[keys.index("sha256")] if "sha256" in keys else blank
    further = [
        k for k, key in enumerate(keys) if key and k not in (path, label) and (key not in _NO_LABELS or k == group)
    ]
    further = [k for k in further if table.columns[k] not in set(labels) and not _says_the_same(values[k], labels)]
    return [
        Row(
            line,
            file.replace("\\", "/"),
            text or None,
            own,
            sha256,
            tuple((table.columns[k], cells[k]) for k in further),
        )
        for (line, cells), file, text, own, sha256 in zip(
            table.records, values[path], labels, groups, hashes, strict=True
        )
    ]


def _path_column(table: Table, keys: list[str], values: list[tuple[str, ...]], name: str) -> int:
    samples = [cells[:_SAMPLE] for cells in values]
    with_files = [k for k, cells in enumerate(samples) if 2 * sum(map(is_image, cells)) > len(cells)]
    usual = [keys.index(key) for key in (*PATH_HEADERS, *ID_HEADERS) if key in keys]
    if found := [k for k in usual if k in with_files or not with_files]:
        return found[0]
    distinct = [k for k, cells in enumerate(values) if len(set(cells)) == len(cells) and not _is_index(keys[k], cells)]
    if len(found := with_files or distinct[: 1 if len(keys) <= 2 else None]) == 1:
        return found[0]
    raise UserError(
        f"{name}: it is unclear which column names the images. It has {_names(table)}. Call that one 'path', or add "
        "--set data.path_column=NAME."
    )


def _says_the_same(cells: Sequence[str], labels: list[str]) -> bool:
    return all(label in (cell, whole_number(cell)) for cell, label in zip(cells, labels, strict=True))


def _is_index(key: str, cells: Sequence[str]) -> bool:
    return not key and len(cells) > 2 and list(cells) == [str(number) for number in range(len(cells))]


def _other_labels(table: Table, values: list[tuple[str, ...]], others: list[int], name: str) -> list[str]:
    """From the one column that is left, or from a column of 0 and 1 for each class."""
    others = [k for k in others if not _is_index(table.columns[k], values[k]) and any(values[k])]
    if not others:
        return [""] * len(table.records)
    first = values[others[0]]
    if len(others) == 1 and (len(first) < 20 or len(set(first)) < len(first)):  # or it is a time, a size or a caption
        return list(first)
    marks = [[_TRUTH.get(whole_number(cell.lower())) for cell in values[k]] for k in others]
    if len(others) == 1 or any(None in column for column in marks) or not all(table.columns[k] for k in others):
        raise NoLabelColumn(
            f"{name}: it is unclear which column holds the labels. It has {_names(table)}. Call that one 'label', or "
            "add --set data.label_column=NAME."
        )
    labels = []
    for record, row in zip(table.records, zip(*marks, strict=True), strict=True):
        marked = [table.columns[k] for k, is_marked in zip(others, row, strict=True) if is_marked]
        if len(marked) > 1:
            raise UserError(
                f"{name}, line {record.line}: the image is both {marked[0]} and {marked[1]}. Give each image one "
                "class, or name a single column with --set data.label_column=NAME."
            )
        labels.append("".join(marked).removeprefix("Unlabeled"))  # Roboflow's column for no class
    return labels


def _names(table: Table) -> str:
    return ", ".join(filter(None, table.columns[:12])) or f"{len(table.columns)} columns and no header"

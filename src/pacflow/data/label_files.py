"""Files that list images with their labels: CSV tables and `path label` lists."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from pacflow.config.text import as_text
from pacflow.errors import UserError

_PATH_HEADERS = ("path", "filepath", "file_path", "image_path", "filename", "file_name", "file", "image")
_LABEL_HEADERS = ("label", "class", "class_name", "category")
_DELIMITERS = ",;\t|"
_HEADER_ROWS = 20  # room for a title above the header
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
# The path ends at its suffix, so both the path and the label may hold spaces.
_LIST_LINE = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?:\s+(.+))?", re.IGNORECASE)
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$)[=+\-@\t\r]")


class Row(NamedTuple):
    line: int
    path: str
    label: str | None


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_cell, row) for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def _as_cell(value: object) -> object:
    """Text that a spreadsheet shows, and does not run as a formula. `read_label_file` undoes it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def read_label_file(content: bytes, name: str) -> list[Row]:
    text = as_text(content, name)
    rows = _read_table(text, name)
    if rows is None:
        if name.lower().endswith((".csv", ".tsv")):
            raise UserError(f"{name} has no header with a 'path' column. Make its first row: path,label")
        rows = _read_list(text, name)
    return _name_numbered_classes([row._replace(path=row.path.replace("\\", "/")) for row in rows])


def _read_table(text: str, name: str) -> list[Row] | None:
    header = _find_header(text)
    if header is None:
        return None
    header_line, delimiter, columns = header
    path_column = next(columns.index(column) for column in _PATH_HEADERS if column in columns)
    label_column = next((columns.index(column) for column in _LABEL_HEADERS if column in columns), None)
    lines = io.StringIO(text, newline="").readlines()[header_line:]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for record in reader:
            line = header_line + reader.line_num
            cells = [_from_cell(cell.strip()) for cell in record] + [""] * len(columns)
            if any(cells[len(columns) :]):
                raise UserError(
                    f"{name}, line {line}: more cells than the header. Quote values that hold '{delimiter}'."
                )
            if any(cells) and _column_names(record) != columns:
                if not cells[path_column]:
                    raise UserError(f"{name}, line {line}: the path is empty. Fill it in or remove the row.")
                rows.append(
                    Row(line, cells[path_column], None if label_column is None else cells[label_column] or None)
                )
    except csv.Error as error:
        raise UserError(f"{name}, line {header_line + reader.line_num}: {error}. Check its quotation marks.") from None
    return rows


def _find_header(text: str) -> tuple[int, str, list[str]] | None:
    """The header's line number, the delimiter and the column names."""
    for number, line in enumerate(io.StringIO(text, newline="").readlines()[:_HEADER_ROWS], start=1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            columns = _column_names(next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []))
            if set(columns) & set(_PATH_HEADERS):
                return number, delimiter, columns
    return None


def _column_names(record: list[str]) -> list[str]:
    return ["_".join(cell.casefold().split()) for cell in record]


def _read_list(text: str, name: str) -> list[Row]:
    rows = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if match := _LIST_LINE.fullmatch(line):
            rows.append(Row(number, match[1], match[2]))
        elif line and not line.startswith("#"):
            raise UserError(f"{name}, line {number}: expected an image's path and its label, found {line[:80]!r}.")
    return rows


def _name_numbered_classes(rows: list[Row]) -> list[Row]:
    """The published lists number their classes; where each number has a folder of its own, that is the name."""
    pairs = {(row.label, PurePosixPath(row.path).parent.name) for row in rows}
    labels, folders = {label for label, _ in pairs}, {folder for _, folder in pairs}
    numbered = all(label and label.isdecimal() for label in labels)
    if numbered and 1 < len(pairs) == len(labels) == len(folders) and all(folders):
        return [row._replace(label=PurePosixPath(row.path).parent.name) for row in rows]
    return rows

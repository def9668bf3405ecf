"""Text files that list images with their labels: tables and `path label` lists."""

import re
from typing import NamedTuple

from pacflow.config.text import as_text
from pacflow.data.columns import ID_HEADERS, IMAGE_SUFFIXES, PATH_HEADERS, Columns, Row, column_key, is_image, rows_of
from pacflow.data.tables import Record, Table, first_lines, likely_delimiters, read_records, split_line
from pacflow.errors import UserError

# The path ends at its suffix, so both the path and the label may hold spaces.
_LIST_LINE = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?:\s+(.+))?", re.IGNORECASE)


class LabelFile(NamedTuple):
    rows: list[Row]
    is_list: bool = False


def read_label_file(content: bytes, name: str, columns: Columns) -> LabelFile:
    text = as_text(content, name)
    table = _under_known_header(text, name, columns)
    if table is None and not name.lower().endswith((".csv", ".tsv")):
        lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), start=1)]
        lines = [(number, line) for number, line in lines if line and (line[0] != "#" or _LIST_LINE.fullmatch(line))]
        if not lines or _LIST_LINE.fullmatch(lines[0][1]):
            return LabelFile([_list_row(number, line, name) for number, line in lines], is_list=True)
    return LabelFile(rows_of(table or _by_its_cells(text, name), name, columns))


def _list_row(number: int, line: str, name: str) -> Row:
    if match := _LIST_LINE.fullmatch(line):
        return Row(number, match[1].replace("\\", "/"), match[2])
    raise UserError(f"{name}, line {number}: expected an image's path and its label, found {line[:80]!r}.")


def _under_known_header(text: str, name: str, columns: Columns) -> Table | None:
    """A title may stand above it."""
    known, delimiters = {*PATH_HEADERS, *ID_HEADERS, column_key(columns.path or "path")}, likely_delimiters(text)
    for number, line in enumerate(first_lines(text)):
        cells = max((split_line(line, delimiter) for delimiter in delimiters), key=len)
        if any(map(is_image, cells)):
            break
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            if known & set(map(column_key, split_line(line, delimiter))):
                header, *records = read_records(text, delimiter, name, number)
                return _table(header.cells, records, name, delimiter)
    return None


def _by_its_cells(text: str, name: str) -> Table:
    delimiter = likely_delimiters(text)[0]
    delimiter = delimiter if delimiter in text or name.lower().endswith(".csv") else " "
    if not (records := read_records(text, delimiter, name)):
        return Table([], [])

    def filled(record: Record) -> int:
        return sum(map(bool, record.cells))

    def last(record: Record) -> str:
        return next(filter(None, reversed(record.cells)))

    start = next((k for k, record in enumerate(records) if any(map(is_image, record.cells))), None)
    if start is None:  # ids with no suffix: the header is the first full row, unless it is like those below it
        widest = max(map(filled, records[:50]))
        start = next(k for k, record in enumerate(records) if filled(record) >= max(widest - 1, min(2, widest)))
        cells, below = records[start].cells, records[start + 1 :]
        start += not (any(map(str.isdecimal, cells)) or any(last(record) == last(records[start]) for record in below))
    has_header = start > 0 and start < len(records) and filled(records[start - 1]) >= filled(records[start]) - 1
    if has_header and filled(records[start - 1]) >= min(2, filled(records[start])):
        return _table(records[start - 1].cells, records[start:], name, delimiter)
    width = max((len(record.cells) for record in records[start : start + 1]), default=0)
    return _table([""] * width, records[start:], name, delimiter)


def _table(header: list[str], records: list[Record], name: str, delimiter: str) -> Table:
    width, keys = len(header), list(map(column_key, header))
    for line, cells in records:
        if any(cells[width:]):
            raise UserError(
                f"{name}, line {line}: more cells than the first row. Quote values that hold '{delimiter}'."
            )
    # Tables that were joined end to end repeat their header.
    kept = (record for record in records if list(map(column_key, record.cells)) != keys)
    return Table(header, [Record(line, (cells + [""] * width)[:width]) for line, cells in kept])

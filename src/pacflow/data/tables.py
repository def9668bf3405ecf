"""Delimited text, as spreadsheets read and write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from pacflow.errors import UserError

_DELIMITERS = ",;\t|"
_NO_DATA = re.compile(r"```\w*|(grand )?totals?:?", re.IGNORECASE)
_FIRST_LINES = 60
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$)[=+\-@\t\r]")


class Record(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    columns: list[str]  # empty text where a column has no name
    records: list[Record]


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_cell, row) for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def _as_cell(value: object) -> object:
    """Text that a spreadsheet shows, and does not run as a formula. `read_records` undoes it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def first_lines(text: str) -> list[str]:
    return [line[:10_000] for line in islice(io.StringIO(text, newline=""), _FIRST_LINES)]


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def likely_delimiters(text: str) -> list[str]:
    """First the one that gives the most lines the same number of cells."""

    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(split_line(line, delimiter)) for line in first_lines(text))
        return max(((lines, width) for width, lines in widths.items() if width > 1), default=(0, 0))

    return sorted(_DELIMITERS, key=evenness, reverse=True)


def read_records(text: str, delimiter: str, name: str, skip: int = 0) -> list[Record]:
    """Those that hold anything, after `skip` lines."""
    lines = islice(io.StringIO(text, newline=""), skip, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        records = [Record(skip + reader.line_num, [_from_cell(cell.strip()) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise UserError(f"{name}, line {skip + reader.line_num}: {error}. Check its quotation marks.") from None
    return [record for record in records if any(record.cells) and not _NO_DATA.fullmatch(record.cells[0])]

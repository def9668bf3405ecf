"""Matching classes between domains by name."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from rapidfuzz.distance import OSA


def class_key(name: str) -> str:
    """Names that differ only in case, Unicode form, `_` against space, or as 01, 1 and 1.0 do, are one class."""
    return re.sub(r"^0*(\d+)(?:\.0+)?$", r"\1", sorting_key(name))


def sorting_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def spellings(names: Iterable[str]) -> dict[str, str]:
    """For each class's key, the first spelling met."""
    found: dict[str, str] = {}
    for name in dict.fromkeys(names):
        found.setdefault(class_key(name), unicodedata.normalize("NFC", name))
    return found


def likely_meant(key: str, known: Collection[str], beside: Collection[str]) -> str | None:
    """The known class that an unknown one seems to misspell. `beside` holds the classes that it came with."""

    def resembles(other: str) -> bool:
        if re.sub(r"\d", "", key) == re.sub(r"\d", "", other):  # grade 1, grade 2
            return False
        length = max(len(key), len(other))
        if length <= 2 or (length <= 4 and other in beside):  # car next to cat
            return False
        return OSA.distance(key.replace(" ", ""), other.replace(" ", "")) <= (1 if length < 8 else 2)

    return min(filter(resembles, known), key=lambda other: OSA.distance(key, other), default=None)

"""Where the marks of a small chart go, in a box of 100 by 100."""

from collections.abc import Sequence
from typing import NamedTuple


class Mark(NamedTuple):
    version: int
    value: float
    low: float
    high: float
    kind: str = ""


class Chart(NamedTuple):
    marks: list[Mark]
    bottom: float
    top: float

    def x(self, position: int) -> float:
        return round(100 * (position + 0.5) / len(self.marks), 1)

    def y(self, value: float) -> float:
        return round(100 * (self.top - value) / (self.top - self.bottom), 1)


def chart(marks: Sequence[Mark], step: float) -> Chart | None:
    """Its ends are whole multiples of `step`."""
    if not marks:
        return None
    bottom, top = min(mark.low for mark in marks) // step * step, -(-max(mark.high for mark in marks) // step) * step
    return Chart(list(marks), max(0, min(bottom, top - step)), max(top, step))

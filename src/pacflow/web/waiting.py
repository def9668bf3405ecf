"""How far a form's slow work is, for the browser that is waiting for its answer."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Depends

from pacflow.progress import Progress

routes = APIRouter()
_under_way: dict[str, tuple[str, int, int]] = {}  # by the ticket that the browser made up


def _progress(ticket: str = "") -> Iterator[Progress]:
    def note(activity: str, done: int, total: int) -> None:
        _under_way[ticket] = activity, done, total

    try:
        yield note
    finally:
        _under_way.pop(ticket, None)


Watched = Annotated[Progress, Depends(_progress)]


@routes.get("/progress/{ticket}")
def progress(ticket: str) -> tuple[str, int, int] | None:
    return _under_way.get(ticket)

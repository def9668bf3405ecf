"""Progress for Python's callers."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from pacflow.progress import Progress


def watched[Found](work: Callable[[Progress], Found]) -> Found:
    with progress_bar() as progress:
        return work(progress)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """In a terminal or a notebook, and only for work that takes a while."""
    with tqdm(delay=1, leave=False, disable=not (sys.stderr.isatty() or "ipykernel" in sys.modules)) as bar:

        def show(activity: str, done: int, total: int) -> None:
            bar.total = total or None
            bar.set_description(activity, refresh=False)
            bar.update(done - bar.n)

        yield show

"""Telling a run that is going on from one whose process was killed."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pacflow.runs.record import RunRecord
from pacflow.store import layout
from pacflow.store.files import written_aside
from pacflow.store.home import home

_LONGEST_SILENCE = 24 * 3600  # a pod may wait hours for a GPU


def _claim(run: RunRecord) -> Path:
    return home() / "running" / run.id


@contextmanager
def owning(run: RunRecord) -> Iterator[int]:
    """The kernel drops this lock however the process ends. Yields its descriptor, which a child can inherit."""
    with ExitStack() as stack:
        with written_aside(_claim(run)) as scratch:  # so it is never seen unlocked
            fcntl.flock(claim := stack.enter_context(scratch.open("w")), fcntl.LOCK_EX)
        yield claim.fileno()


def release(run: RunRecord) -> None:
    _claim(run).unlink(missing_ok=True)


def owned_here() -> list[str]:
    return [path.name for path in (home() / "running").glob("[!.]*") if _is_held(path)]


def _is_held(path: Path) -> bool:
    try:
        with path.open() as claim:
            fcntl.flock(claim, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_abandoned(run: RunRecord) -> bool:
    if _claim(run).exists():
        return not _is_held(_claim(run))
    if time.time() - run.about.started < _LONGEST_SILENCE:
        return False
    folders = [run.place, *(layout.runs(run.store) / cell["run"] for cell in run.cells())]
    files = (file for folder in folders for file in folder.files.walk(folder.uri))
    return all(time.time() - file.modified > _LONGEST_SILENCE for file in files)

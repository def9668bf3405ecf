"""A lock on S3: an object that its holder keeps rewriting, and that another takes over once it stops changing."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from pacflow.errors import RunError
from pacflow.store.files import FileInfo

RENEW_SECONDS = 5.0
EXPIRY_SECONDS = 45.0  # by the waiter's own clock, so clocks need not agree


class Objects(Protocol):
    def stat(self, uri: str) -> FileInfo | None: ...
    def read(self, uri: str) -> bytes: ...
    def delete(self, uri: str) -> None: ...
    def replace(self, uri: str, stamp: str | None, content: bytes) -> str | None: ...


@contextmanager
def leased(objects: Objects, uri: str, owner: bytes, waiting: Callable[[], None]) -> Iterator[None]:
    """No two living processes have the same `owner`, so a lease in one's own name is taken over at once."""
    stamp: str | None = _acquire(objects, uri, owner, waiting)
    released = threading.Event()

    def renew() -> None:
        nonlocal stamp
        while stamp and not released.wait(RENEW_SECONDS):
            with suppress(RunError):  # an outage may end before the lease does
                stamp = objects.replace(uri, stamp, owner + uuid.uuid4().bytes)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        if stamp:  # else it has passed to another
            with suppress(RunError):
                objects.delete(uri)


def _acquire(objects: Objects, uri: str, owner: bytes, waiting: Callable[[], None]) -> str:
    seen, since = None, time.monotonic()
    while True:
        expired = seen if time.monotonic() - since > EXPIRY_SECONDS else None
        if stamp := objects.replace(uri, expired, owner + uuid.uuid4().bytes):
            return stamp
        held = objects.stat(uri)
        if held is None or held.stamp != seen:
            seen, since = held.stamp if held else None, time.monotonic()
        with suppress(FileNotFoundError):
            if held and objects.read(uri).startswith(owner):
                since -= EXPIRY_SECONDS
                continue
        waiting()
        time.sleep(0.5)

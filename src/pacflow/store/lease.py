"""A lock on S3: an object that its holder keeps rewriting, and that another takes over once it stops changing."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Protocol

from pacflow.errors import RunError
from pacflow.store.files import FileInfo

RENEW_SECONDS = 5.0
EXPIRY_SECONDS = 45.0  # by the waiter's own clock, so clocks need not agree
_HELD: ContextVar[tuple["Lease", ...]] = ContextVar("leases", default=())


class Objects(Protocol):
    def stat(self, uri: str) -> FileInfo | None: ...
    def read(self, uri: str) -> bytes: ...
    def delete(self, uri: str) -> None: ...
    def replace(self, uri: str, stamp: str | None, content: bytes) -> str | None: ...


class Lease:
    """No two living processes have the same `owner`, so a lease in one's own name is taken over at once."""

    def __init__(self, objects: Objects, uri: str, owner: bytes, waiting: Callable[[], None]) -> None:
        self._objects, self._uri, self._owner = objects, uri, owner
        self.stamp: str | None = _acquire(objects, uri, owner, waiting)  # None once it has passed to another
        self._renewed, self._renewing = time.time(), threading.Lock()  # the wall clock also counts a laptop's sleep

    def renew(self) -> None:
        with self._renewing:
            if self.stamp:
                began = time.time()
                self.stamp = (
                    self._objects.replace(self._uri, self.stamp, self._owner + uuid.uuid4().bytes) or self._own()
                )
                self._renewed = began

    def _own(self) -> str | None:
        """A write whose answer was lost is refused when it is sent again."""
        with suppress(FileNotFoundError):
            if (held := self._objects.stat(self._uri)) and self._objects.read(self._uri).startswith(self._owner):
                return held.stamp
        return None

    def confirm(self) -> None:
        if time.time() - self._renewed > EXPIRY_SECONDS / 2:
            self.renew()
        if not self.stamp:
            raise RunError(f"The lock {self._uri} has passed to another process. Run the same command again.")


@contextmanager
def leased(objects: Objects, uri: str, owner: bytes, waiting: Callable[[], None]) -> Iterator[None]:
    lease, released = Lease(objects, uri, owner, waiting), threading.Event()

    def keep_renewing() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(RunError):  # an outage may end before the lease does
                lease.renew()

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    token = _HELD.set((*_HELD.get(), lease))
    try:
        yield
        lease.confirm()
    finally:
        _HELD.reset(token)
        released.set()
        renewer.join()
        with suppress(RunError):
            lease.confirm()
            objects.delete(uri)


def confirm_leases() -> None:
    """Before each write, so that a holder who has been replaced does no harm."""
    for lease in _HELD.get():
        lease.confirm()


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

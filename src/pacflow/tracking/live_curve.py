"""Training curves that reach MLflow while training goes on."""

import logging
import threading
import time

from pacflow.errors import RunError
from pacflow.tracking.runs import TrackedRun

_SECONDS_BETWEEN = 20


class LiveCurve:
    """Sends from another thread, so an outage never stalls training. The run's last step sends whatever is missing."""

    def __init__(self, run: TrackedRun, step: str) -> None:
        self._run, self._step = run, step
        self._sent: float | None = None
        self._sender: threading.Thread | None = None

    def __call__(self, history: list[dict[str, float]]) -> None:
        self._sent = self._sent or time.monotonic()
        if time.monotonic() - self._sent >= _SECONDS_BETWEEN and not (self._sender and self._sender.is_alive()):
            self._sent = time.monotonic()
            self._sender = threading.Thread(target=self._send, args=(list(history),), daemon=True)
            self._sender.start()

    def finish(self) -> None:
        if self._sender:
            self._sender.join(timeout=10)

    def _send(self, history: list[dict[str, float]]) -> None:
        try:
            self._run.log_curve(self._step, history)
        except RunError as error:
            logging.getLogger(__name__).warning("The curve will be sent later. %s", error)

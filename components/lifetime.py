"""Processes that must not outlive the one that started them."""

import os
import signal
import threading
from collections.abc import Callable


def end_with_caller(clean_up: Callable[[], None] = lambda: None) -> None:
    """Kill this process group once standard input closes. The caller holds its other end until it ends or is killed."""

    def wait() -> None:
        os.read(0, 1)
        try:
            clean_up()
        finally:
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()

"""Processes that must not outlive the one that started them."""

import os
import signal
import subprocess
import sys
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


if __name__ == "__main__":  # for other people's programs
    end_with_caller()
    sys.exit(subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, check=False).returncode)

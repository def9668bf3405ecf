"""Local runs that take turns, each in a process that outlives whoever asked for it."""

import subprocess
import sys
import threading
import time

from pacflow.launch.local import run_owned
from pacflow.runs.ownership import owned_here, owning
from pacflow.runs.record import RunRecord


def enqueue(run: RunRecord) -> threading.Thread:
    """The thread ends when the run has."""
    with owning(run) as claim:  # handed over, so the run has an owner, and its place in line, at every moment
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "pacflow.launch.queue", run.place.uri],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[claim],
            start_new_session=True,
        )
    waiter = threading.Thread(target=worker.wait, daemon=True)
    waiter.start()
    return waiter


def _work(run: RunRecord) -> None:
    while min(owned_here(), default=run.id) < run.id and not run.stop_request.exists():
        time.sleep(1)
    run.began.write_json(time.time())
    run_owned(run)


if __name__ == "__main__":
    _work(RunRecord(sys.argv[1]))

"""The run_cells step."""

import os
import subprocess
import sys
import tempfile

from pacflow.runs.record import RunRecord
from pacflow.runs.transitions import end_run, judge, resume
from pacflow.store.home import open_store


def run_cells(cells: str) -> None:
    """Each goes through the one graph inside this pod. A cell that fails costs the others nothing."""
    environment = {name: value for name, value in os.environ.items() if name != "_KFP_RUNTIME"}  # which hides the DSL
    for cell in [RunRecord.named(open_store(), name) for name in cells.split()]:
        resume(cell)
        if cell.ending():  # before this step was retried
            continue
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "pacflow.launch.local_runner", cell.place.uri, scratch]
            with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True) as runner:
                runner.wait()
        if not cell.ending():
            end_run(cell, judge(cell))

"""The program that runs the pipeline through `kfp.local`, one subprocess a step.

It is a process of its own because kfp prints, patches and configures logging for the whole interpreter.
"""

import os
import signal
import sys
import threading
from pathlib import Path

from kfp import local

from pacflow.pipelines.adapt import adapt


def _end_with_caller() -> None:
    """The caller holds the other end of standard input, which closes however it dies. The steps share this group."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(run: str, scratch: str) -> None:
    threading.Thread(target=_end_with_caller, daemon=True).start()
    # kfp pastes the interpreter's path, unquoted, over every "python3" in a command, arguments included.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    sys.executable = "python3"
    local.init(local.SubprocessRunner(use_venv=False), f"{scratch}/outputs", f"{scratch}/workspace")
    adapt(run=run)


if __name__ == "__main__":
    main(*sys.argv[1:])

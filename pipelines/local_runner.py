"""The program that runs the pipeline through `kfp.local`, one subprocess a step.

It is a process of its own because kfp prints, patches and configures logging for the whole interpreter.
"""

import os
import sys
from pathlib import Path

from kfp import local

from pacflow.components.lifetime import end_with_caller
from pacflow.pipelines.adapt import adapt


def main(run: str, scratch: str) -> None:
    end_with_caller()  # the steps share this process group
    # kfp pastes the interpreter's path, unquoted, over every "python3" in a command, arguments included.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    sys.executable = "python3"
    local.init(local.SubprocessRunner(use_venv=False), f"{scratch}/outputs", f"{scratch}/workspace")
    adapt(run=run)


if __name__ == "__main__":
    main(*sys.argv[1:])

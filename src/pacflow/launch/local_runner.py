"""The program that runs a pipeline through `kfp.local`, one process or container a step.

It is a process of its own because kfp prints, patches and configures logging for the whole interpreter.
"""

import os
import sys
import warnings
from pathlib import Path

from pacflow.runs.lifetime import end_with_caller


def main(uri: str, scratch: str, image: str = "") -> None:
    from kfp import local

    from pacflow.pipelines import graphs
    from pacflow.runs.record import RunRecord

    warnings.filterwarnings("ignore", module="kfp")  # about what it does not do locally
    run = RunRecord(uri)
    parallelism = int(run.request().get("parallelism", 1))
    if parallelism > 1:  # kfp runs two cells at most
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.process_cpu_count() or 1) // 2)))
    if image:
        from pacflow.launch.containers import contain_steps, remove_containers

        end_with_caller(lambda: remove_containers(run))
        contain_steps(run, image)
    else:
        from pacflow.launch.forking import fork_steps

        end_with_caller()  # the steps share this process group
        fork_steps()
        # kfp pastes the interpreter's path, unquoted, over every "python3" in a command, arguments included.
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        sys.executable = "python3"
    runner = local.DockerRunner() if image else local.SubprocessRunner(use_venv=False)
    local.init(runner, f"{scratch}/outputs", f"{scratch}/workspace", raise_on_error=False)  # the steps tell
    if run.about.kind == "study":
        graphs.study(parallelism, job=run.id)()
    elif run.about.kind == "cell":
        graphs.cell(run.id)()
    else:
        graphs.adaptation(run.about.kind == "retrain", job=run.id)()


if __name__ == "__main__":
    main(*sys.argv[1:])

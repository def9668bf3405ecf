"""Starting kfp's local steps from one process that has the libraries loaded.

Importing torch and MLflow afresh in each of a dozen steps costs more than most of them do.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
import tempfile
import threading
from multiprocessing.connection import wait
from pathlib import Path

from kfp.local import subprocess_task_handler

_REAPING = threading.Lock()  # starting a process reads the others' exit codes, which two threads must not do at once


def fork_steps() -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pacflow.launch.preloaded"])
    multiprocessing.forkserver.ensure_running()
    plainly = subprocess_task_handler.run_local_subprocess

    def forked(full_command: list[str], env_vars: dict[str, str] | None = None) -> int:
        _, _, source, *arguments = full_command[full_command.index("-ec") :]  # sh -ec SCRIPT SOURCE ARGUMENTS
        step = context.Process(target=_execute, args=(source, arguments))
        with _REAPING:
            step.start()
        wait([step.sentinel])
        with _REAPING:
            step.join()
            return 1 if step.exitcode else 0

    def first(full_command: list[str], env_vars: dict[str, str] | None = None) -> int:
        """While the libraries load, so that a mistake in the request is told at once."""
        subprocess_task_handler.run_local_subprocess = forked
        return plainly(full_command, env_vars)

    subprocess_task_handler.run_local_subprocess = first


def _execute(source: str, arguments: list[str]) -> None:
    from kfp.dsl.executor_main import executor_main

    module = Path(tempfile.mkdtemp(), "ephemeral_component.py")
    module.write_text(source, "utf-8")
    sys.argv[1:] = ["--component_module_path", os.fspath(module), *arguments]
    executor_main()

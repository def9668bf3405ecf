"""Starting kfp's local steps from one process that has the libraries loaded.

Importing torch and MLflow afresh in each of a dozen steps costs more than most of them do.
"""

import multiprocessing
import multiprocessing.forkserver
import threading
from multiprocessing.connection import wait

from pacflow.launch.kfp_overrides import Command, execute, start_processes_with

_REAPING = threading.Lock()  # starting a process reads the others' exit codes, which two threads must not do at once


def fork_steps() -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pacflow.launch.preloaded"])
    multiprocessing.forkserver.ensure_running()

    def forked(command: Command, _: object) -> int:
        step = context.Process(target=execute, args=(command,))
        with _REAPING:
            step.start()
        wait([step.sentinel])
        with _REAPING:
            step.join()
            return 1 if step.exitcode else 0

    def first(command: Command, variables: dict[str, str] | None) -> int:
        """While the libraries load, so that a mistake in the request is told at once."""
        start_processes_with(forked)
        return plainly(command, variables)

    plainly = start_processes_with(first)

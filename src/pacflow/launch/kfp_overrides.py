"""All that pacflow replaces in kfp, which has no public way to change how a local step is started.

setup.cfg holds kfp to the minor versions on which tests/launch/test_kfp_overrides.py has passed.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kfp.local import docker_task_handler, subprocess_task_handler

Command = list[str]
StartProcess = Callable[[Command, dict[str, str] | None], int]  # returns the exit status


def start_processes_with(start: StartProcess) -> StartProcess:
    """Returns the function that was in use."""

    def run_local_subprocess(full_command: Command, env_vars: dict[str, str] | None = None) -> int:
        return start(full_command, env_vars)

    earlier = subprocess_task_handler.run_local_subprocess
    subprocess_task_handler.run_local_subprocess = run_local_subprocess
    return earlier


def start_containers_with(start: Callable[[Any, Command, dict[str, Any]], int]) -> None:
    """`start` is given the Docker client, the command and kfp's own volumes."""

    def run_docker_container(client: Any, command: Command, volumes: dict[str, Any], **_: Any) -> int:
        return start(client, command, volumes)

    docker_task_handler.run_docker_container = run_docker_container


def execute(command: Command) -> None:
    """Run a step's command in this process."""
    from kfp.dsl.executor_main import executor_main

    _, _, source, *arguments = command[command.index("-ec") :]  # sh -ec SCRIPT SOURCE ARGUMENTS
    module = Path(tempfile.mkdtemp(), "ephemeral_component.py")
    module.write_text(source, "utf-8")
    sys.argv[1:] = ["--component_module_path", os.fspath(module), *arguments]
    executor_main()

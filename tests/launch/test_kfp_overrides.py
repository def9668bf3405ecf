"""kfp's private functions are still what pacflow takes them for."""

import inspect

from kfp.local import docker_task_handler, subprocess_task_handler

from pacflow.components.tidy import tidy


def test_the_replaced_functions_have_the_same_parameters_and_are_still_called():
    process, container = subprocess_task_handler.run_local_subprocess, docker_task_handler.run_docker_container
    assert list(inspect.signature(process).parameters) == ["full_command", "env_vars"]
    assert {"client", "command", "volumes"} <= inspect.signature(container).parameters.keys()
    assert "run_local_subprocess(" in inspect.getsource(subprocess_task_handler.SubprocessTaskHandler)
    assert "run_docker_container(" in inspect.getsource(docker_task_handler.DockerTaskHandler)


def test_a_steps_command_holds_its_source_where_it_is_looked_for():
    command = tidy.component_spec.implementation.container.command
    _, script, source = command[command.index("-ec") :]
    assert "kfp.dsl.executor_main" in script
    assert "def tidy(" in source

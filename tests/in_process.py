"""The real commands and the real graph inside the test's process, which spares seconds of imports for each."""

import json
import os
import sys
from contextlib import contextmanager, redirect_stdout
from io import StringIO

import pytest
from kfp import dsl, local
from kfp.local import subprocess_task_handler
from typer.testing import CliRunner

from pacflow.cli.main import app
from pacflow.launch.kfp_overrides import execute
from pacflow.pipelines import graphs
from pacflow.tracking import connection

# kfp inspects the whole stack at each setting of a task, only to word an error. Under pytest that takes seconds.
dsl.PipelineTask._ensure_container_spec_exists = lambda self: None


def run_step(full_command, env_vars=None):
    try:
        execute(full_command)
    except SystemExit:
        return 1
    finally:
        sys.modules.pop("ephemeral_component", None)
    return 0


@contextmanager
def at_home(home, env=None):
    def run_graph(run, watch, image):
        local.init(local.SubprocessRunner(use_venv=False), f"{home}/kfp", f"{home}/workspace", raise_on_error=False)
        kind = run.about.kind
        with redirect_stdout(StringIO()):
            (graphs.study(1, job=run.id) if kind == "study" else graphs.adaptation(kind == "retrain", job=run.id))()
        watch(run)

    before = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ.update({"PACFLOW_HOME": str(home), **(env or {})})
        connection._client.cache_clear()
        patch.setattr(sys, "argv", ["pacflow"])
        patch.setattr(subprocess_task_handler, "run_local_subprocess", run_step)
        patch.setattr("pacflow.launch.local._execute", run_graph)
        try:
            yield home
        finally:
            os.environ.clear()
            os.environ.update(before)
            connection._client.cache_clear()


def call(*arguments):
    """Returns standard output. The command's UserError or RunError is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def call_json(*arguments):
    return json.loads(call(*arguments, "--json"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with at_home(tmp_path / "pacflow-home") as folder:
        yield folder

"""Runs a compiled pipeline as a cluster would, as far as one process can: pods.py SPEC PARAMETERS JOB."""

import json
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from in_process import run_step
from kfp import components, dsl, local
from kfp.local import subprocess_task_handler


def in_a_pod(full_command, env_vars=None):
    with patch.dict(os.environ, env_vars or {}):
        return run_step(full_command)


if __name__ == "__main__":
    spec, parameters, job = sys.argv[1:]
    subprocess_task_handler.run_local_subprocess = in_a_pod
    # Kubeflow's default policy retries a pod that was lost, and kfp.local would retry one that failed.
    without_retries = json.loads(
        Path(spec).read_text(), object_hook=lambda part: {k: v for k, v in part.items() if k != "retryPolicy"}
    )
    text = json.dumps(without_retries).replace(dsl.PIPELINE_JOB_ID_PLACEHOLDER, job)
    with tempfile.TemporaryDirectory() as scratch:
        local.init(local.SubprocessRunner(use_venv=False), f"{scratch}/outputs", f"{scratch}/workspace")
        components.load_component_from_text(text)(**json.loads(parameters))

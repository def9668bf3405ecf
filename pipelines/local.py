"""Running the pipeline on this machine, and judging the run by what its steps recorded."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pacflow.components.run_folder import RunFolder, StepStatus
from pacflow.config.request import Tree, validate
from pacflow.errors import RunError, UserError
from pacflow.storage.home import home, open_store
from pacflow.tracking.connection import fail_quickly

Watch = Callable[[dict[str, StepStatus]], None]
_POLL_SECONDS = 0.5


def run_locally(request: Tree, watch: Watch = lambda statuses: None) -> dict[str, Any]:
    """Returns the run's outcome. Paths in the request are absolute."""
    validate(request)
    run = RunFolder.create(open_store(), request)
    log = home() / "logs" / f"{run.place.name}.log"
    try:
        _execute(run, log, watch)
    except BaseException:
        _close(run, "KILLED", "Interrupted.")
        raise
    statuses = run.statuses()
    if "report" in statuses and statuses["report"].state == "done":
        report = run.place / "report.html"
        return {**(run.place / "outcome.json").read_json(), "report": str(report.fetch()), "folder": run.place.uri}

    name, status = next(
        ((name, status) for name, status in statuses.items() if status.state in ("failed", "running")),
        ("next", StepStatus()),
    )
    cause = status.note if status.state == "failed" else "It ended without a word; it may have run out of memory."
    _close(run, "FAILED", cause)
    if status.user_error:
        raise UserError(cause)
    raise RunError(f"The {name} step failed. {cause}\nThe log is {log}")


def _execute(run: RunFolder, log: Path, watch: Watch) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "PACFLOW_HOME": str(home()),
        "PYTHONSAFEPATH": "1",  # a file in the user's folder must not shadow a module
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }
    with tempfile.TemporaryDirectory(prefix="pacflow-") as scratch, log.open("wb") as output:
        runner = subprocess.Popen(
            [sys.executable, "-m", "pacflow.pipelines.local_runner", run.place.uri, scratch],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment | {"TMPDIR": scratch},
            start_new_session=True,
        )
        try:
            while runner.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    runner.wait(_POLL_SECONDS)
                with suppress(RunError):  # the steps decide when an outage of the store has lasted too long
                    watch(run.statuses())
        finally:
            if runner.returncode is None:
                os.killpg(runner.pid, signal.SIGKILL)
            runner.communicate()


def _close(run: RunFolder, status: str, cause: str) -> None:
    with suppress(RunError):  # the run's own failure is the one to tell
        if run.has_plan():
            fail_quickly()
            run.plan.tracked.close(status, cause)

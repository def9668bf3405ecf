"""Running a pipeline on this machine."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pacflow.config.threads import THREAD_SETTINGS
from pacflow.errors import RunError
from pacflow.runs.ownership import owning
from pacflow.runs.record import Ending, RunRecord
from pacflow.runs.transitions import TOO_LATE, ask_to_stop, end_run, judge, stopped
from pacflow.store.home import home
from pacflow.tracking.connection import patient_environment

Watch = Callable[[RunRecord], None]
_POLL_SECONDS = 0.5


def log_file(run: RunRecord) -> Path:
    return home() / "logs" / f"{run.id}.log"


def run_locally(run: RunRecord, watch: Watch = lambda run: None, image: str = "") -> Ending:
    with owning(run):
        return run_owned(run, watch, image)


def run_owned(run: RunRecord, watch: Watch = lambda run: None, image: str = "") -> Ending:
    """With an image, each step runs in a container of it."""
    try:
        if not run.stop_request.exists():
            _execute(run, watch, image)
    except BaseException:
        with suppress(RunError, OSError):  # the interruption is the thing to tell
            end_run(run, stopped("Interrupted."))
        raise
    ending = stopped() if run.stop_request.exists() else run.ending() or judge(run)
    return end_run(run, ending) if run.marker.exists() else ending  # else the exit handler has done it all


def _execute(run: RunRecord, watch: Watch, image: str) -> None:
    log_file(run).parent.mkdir(parents=True, exist_ok=True)
    environment = (
        THREAD_SETTINGS
        | patient_environment()
        | {
            "PACFLOW_HOME": str(home()),
            "PACFLOW_STORE": run.store.uri,
            "PYTHONSAFEPATH": "1",  # a file in the user's folder must not shadow a module
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
        }
    )
    with tempfile.TemporaryDirectory(prefix="pacflow-") as scratch, log_file(run).open("wb") as output:
        runner = subprocess.Popen(
            [sys.executable, "-m", "pacflow.launch.local_runner", run.place.uri, scratch, image],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment | {"TMPDIR": scratch},
            start_new_session=True,
        )
        try:
            try:
                _follow(run, runner, watch)
            except KeyboardInterrupt:
                if not _is_too_late(run):
                    raise
                print(TOO_LATE, file=sys.stderr)  # a second interruption ends it all the same
                _follow(run, runner, watch)
        finally:
            with suppress(subprocess.TimeoutExpired):
                runner.communicate(timeout=15)  # closing its input tells it to remove its containers, and end
            with suppress(ProcessLookupError):
                os.killpg(runner.pid, signal.SIGKILL)
            runner.wait()


def _follow(run: RunRecord, runner: subprocess.Popen[bytes], watch: Watch) -> None:
    while runner.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            runner.wait(_POLL_SECONDS)
        with suppress(RunError):  # the steps decide when an outage of the store has lasted too long
            over = _is_over(run)
            watch(run)
            if over:
                return


def _is_too_late(run: RunRecord) -> bool:
    with suppress(RunError, OSError):
        return not ask_to_stop(run)
    return False


def _is_over(run: RunRecord) -> bool:
    states = {step: status.state for step, status in run.statuses().items()}
    stopped_at_once = states.get("configure") in ("failed", "skipped")  # its exit handler would wait for the libraries
    is_futile = {"failed", "running"} <= set(states.values())  # kfp goes on with the branches that did not fail
    return stopped_at_once or is_futile or run.stop_request.exists() or not run.marker.exists()

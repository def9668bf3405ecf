"""What every step does around its own work: say how far it is, reuse earlier results, and record why it failed."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pacflow.config.cluster import IN_POD
from pacflow.config.request import SettingsDict
from pacflow.errors import RunError, UserError, explain, without_credentials
from pacflow.runs.record import Kind, RunRecord, StepStatus
from pacflow.runs.transitions import create_run, resume
from pacflow.store import layout
from pacflow.store.home import home, open_path, open_store
from pacflow.store.path import StorePath, content_key

_SECONDS_BETWEEN, _SECONDS_AFTER_OUTAGE = 1.0, 60.0
# By kind of result. Raise one when the same settings and data would give another result.
VERSIONS = {
    **{"prepare": 2, "inspect": 3, "pretrain": 6, "train": 6, "finetune": 7},
    **{"choose": 4, "evaluate": 4, "analyze": 1},
}


class Step:
    def __init__(self, run: str, name: str) -> None:
        self.run, self.name, self.status = RunRecord(run), name, StepStatus()
        self.workers = self.run.workers(name)
        self._started = self._saved = time.monotonic()
        self._activity = (self._started, 0)  # when the current one began, and how much was done by then

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def progress(self, activity: str, done: int, total: int) -> None:
        status, now = self.status, time.monotonic()
        if (activity, total) != (status.note, status.total) or done < status.done:
            self._activity = now, done
        began, done_before = self._activity
        status.note, status.done, status.total = activity, done, total
        status.seconds_left = (now - began) * (total - done) / (done - done_before) if done > done_before else None
        if now - self._saved >= _SECONDS_BETWEEN:
            try:
                self.save()
            except RunError:  # losing a progress report is no reason to stop, nor to wait for the store at every step
                self._saved = time.monotonic() + _SECONDS_AFTER_OUTAGE

    def save(self) -> None:
        self._saved = time.monotonic()
        self.status.seconds = self.seconds
        self.run.save_status(self.name, self.status)

    def result(self, kind: str, ingredients: list[Any], make: Callable[[StorePath], dict[str, Any]]) -> StorePath:
        """The folder of the result that these ingredients give, made only if the store lacks it."""
        place = layout.result(self.run.store, kind, content_key(VERSIONS[kind], *ingredients))
        made = False
        if not layout.is_whole(place):
            with place.lock(lambda: self.progress("waiting for another run that is making the same", 0, 1)):
                if made := not layout.is_whole(place):
                    layout.summary(place).write_json(make(place))
                    layout.checkpoint(place).delete()  # only now is the work safe without it
        self.status.state = "running" if made else "reused"
        self.status.note, self.status.result = "", place.uri.removeprefix(f"{self.run.store.uri}/")
        return place


def read_result(uri: str) -> dict[str, Any]:
    return layout.read_summary(open_path(uri))


def keys(*uris: str) -> list[str]:
    """What results were made from, wherever the store lies."""
    return [uri.rpartition("/")[2] for uri in uris]


def open_run(job: str, kind: Kind, read_form: Callable[[], SettingsDict]) -> RunRecord:
    """For a pipeline's first step. On a cluster there is no folder yet, and the run form holds the request."""
    in_pod = IN_POD in os.environ or "KFP_POD_NAME" in os.environ
    if in_pod and (lacking := [name for name in ("PACFLOW_STORE", "MLFLOW_TRACKING_URI") if not os.environ.get(name)]):
        raise SystemExit(f"{lacking[0]} is not set, so all would be lost with this pod. Put it in pacflow's ConfigMap.")
    if run := RunRecord.of_job(open_store(), job):
        return run
    try:
        return create_run(open_store(), read_form(), kind, job)
    except UserError:
        with running(create_run(open_store(), {}, kind, job).place.uri, "configure"):
            raise


def _require_scratch() -> None:
    if home().exists() and not os.access(home(), os.W_OK):
        raise RunError(
            f"This step's user cannot write to {home()}. Give cluster.scratch_class a storage class whose volumes "
            "are open to every user, or leave it out."
        )


@contextmanager
def running(run: str, name: str) -> Iterator[Step]:
    step = Step(run, name)
    step.save()
    try:
        if IN_POD in os.environ:
            resume(step.run)
            _require_scratch()
        yield step
    except Exception as error:
        step.status.state, step.status.user_error = "failed", isinstance(error, UserError)
        step.status.note = explain(error)
        print(without_credentials(traceback.format_exc()), file=sys.stderr)  # Python's own would show a URI's password
        print(step.status.note, file=sys.stderr)
        with suppress(RunError, OSError):  # the store may be what failed
            step.save()
        raise SystemExit(1) from None
    if step.status.state == "running":
        step.status.state = "done"
    step.save()

"""A run's life. It is queued by `create_run`, runs from its first step's status, and is ended by `end_run` alone."""

import time
import uuid
from contextlib import suppress
from dataclasses import replace

from pacflow.config.request import SettingsDict, flatten
from pacflow.errors import RunError
from pacflow.runs.ownership import is_abandoned, release
from pacflow.runs.record import About, Ending, Kind, RunRecord
from pacflow.store import layout
from pacflow.store.path import StorePath
from pacflow.tracking.webhook import notify

_LAST_STEP = {"run": "report", "retrain": "tidy", "cell": "record", "study": "summarize"}
TOO_LATE = "It is too late to stop: the run is registering its model, and will finish shortly."
_SILENT = (
    "It was killed, most likely for want of memory. Free some, or lower train.batch_size or model.image_size, and "
    "run the same command again."
)


def create_run(store: StorePath, request: SettingsDict, kind: Kind = "run", job: str = "") -> RunRecord:
    now = time.time()
    moment = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 256):02x}"
    run = RunRecord.named(store, f"{moment}{uuid.uuid4().hex[:6]}")  # so names sort by time
    run.save_request(request, About(kind, str(request.get("name", "pacflow")), now, job))
    if kind != "cell":  # its study answers for it
        run.marker.write(b"")
    if kind == "retrain":
        last_start(store, "began", request).write_json(run.id)
    if job:
        layout.job(store, job).write_json(run.id)
    return run


def last_start(store: StorePath, kind: str, request: SettingsDict) -> StorePath:
    """The same for a request that has been through Kubeflow's run form."""
    return layout.last_start(store, kind, {key: str(value) for key, value in flatten(request)})


def resume(run: RunRecord) -> None:
    """Kubeflow's Retry starts the steps of a run again after it has ended."""
    if (ending := run.ending()) and ending.status in ("FAILED", "KILLED") and not run.stop_request.exists():
        if run.about.kind != "cell":
            run.marker.write(b"")
        run.save_ending(None)
        if run.has_plan():
            run.plan.tracked.reopen({})


def ask_to_stop(run: RunRecord) -> bool:
    """The process that runs it sees this, and ends it. False if that is too late."""
    with run.place.lock():
        if is_in_time := not run.past_stopping.exists():
            run.stop_request.write(b"")
    return is_in_time


def pass_stopping(run: RunRecord) -> None:
    """From here on the run changes what lasts, so it goes on to its end."""
    with run.place.lock():
        if run.stop_request.exists() or run.ending():
            raise RunError(stopped().message)
        run.past_stopping.write(b"")


def stopped(reason: str = "A person cancelled it.") -> Ending:
    return Ending("KILLED", reason)


def judge(run: RunRecord) -> Ending:
    """How it ended, by what its steps recorded and not by a runner's word."""
    if run.stop_request.exists():
        return stopped()
    statuses = run.statuses()
    for step, status in statuses.items():
        if status.state == "failed":
            return Ending("FAILED", status.note, step, status.user_error)
    if "configure" in statuses and statuses["configure"].state == "skipped":
        return Ending("UNCHANGED", statuses["configure"].note)
    if silent := [step for step, status in statuses.items() if status.state == "running"]:
        return Ending("FAILED", _SILENT, silent[0])
    if _LAST_STEP[run.about.kind] not in statuses:
        return Ending("FAILED", "It never started.", "next" if statuses else "first")
    return Ending("FINISHED", run.outcome.read_json()["verdict"])


def end_run(run: RunRecord, ending: Ending) -> Ending:
    """Record the ending in the store and in MLflow, and tell the webhook of a failure. It may be called again."""
    earlier = run.ending()
    if ending.status in ("FAILED", "KILLED") and run.past_stopping.exists() and ending != earlier:
        ending = replace(ending, message=f"{ending.message} {_what_it_changed(run)}")
    run.save_ending(ending)
    release(run)
    for cell in [RunRecord.named(run.store, cell["run"]) for cell in run.cells()]:
        if not cell.ending():
            end_run(cell, ending if ending.status == "KILLED" else judge(cell))
    if ending.status in ("FINISHED", "UNCHANGED"):
        run.listing.delete()
    elif ending.status == "FAILED" and not earlier and run.about.kind != "cell":
        text = f"The {ending.step} step of {run.about.name} failed. {ending.message}"
        notify("failed", text, name=run.about.name, run=run.id)
    with suppress(RunError):  # the marker stays, and a later sweep tells MLflow
        if run.has_plan():
            finished = ending.status in ("FINISHED", "UNCHANGED")
            run.plan.tracked.close("FINISHED" if finished else ending.status, None if finished else ending.message)
        run.marker.delete()
    return ending


def _what_it_changed(run: RunRecord) -> str:
    if decision := run.decision.read_json_or(None):
        return f"That was too late to change its outcome: {decision['title']}"
    return f"It had begun to register a version. 'pacflow compare {run.about.name}' shows which is served."


def sweep(store: StorePath) -> list[RunRecord]:
    """End the runs that nobody is left to end. Returns those that are going on."""
    going = []
    for run in [RunRecord.named(store, marker.name) for marker in layout.active(store).children()]:
        # In this order: an owner records the ending before it lets go.
        abandoned, ending = is_abandoned(run), run.ending()
        if ending or abandoned:
            with suppress(OSError):  # on a full disk, which a clean-up is about to empty
                end_run(run, ending or stopped("Its process was killed."))
        else:
            going.append(run)
    return going

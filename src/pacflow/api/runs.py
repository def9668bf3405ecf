"""Starting, following and stopping runs."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pacflow.api.requests import check_request
from pacflow.config.request import SettingsDict, overlay
from pacflow.config.settings import INPUTS, each_of
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import no_such_input
from pacflow.errors import RunError, UserError, without_credentials
from pacflow.evaluation.summary import CANDIDATE_TITLES
from pacflow.launch.local import Watch, log_file, run_locally
from pacflow.launch.outcome import outcome_of
from pacflow.launch.queue import enqueue
from pacflow.runs.candidates import weighed
from pacflow.runs.record import TRAINING_STEPS, About, Ending, Kind, RunRecord, State, StepStatus
from pacflow.runs.request import nothing_to_retrain
from pacflow.runs.transitions import TOO_LATE, ask_to_stop, create_run, last_start, sweep
from pacflow.store import layout
from pacflow.store.files import is_remote
from pacflow.store.home import open_store, store_exists

if TYPE_CHECKING:
    from pacflow.launch.kubeflow import Kubeflow

_LOG_BYTES = 20_000
_SWEEP_SECONDS = 10
_DOUBLE_CLICK_SECONDS = 10


@dataclass(frozen=True)
class EndedRun:
    record: RunRecord
    ending: Ending

    def study_table(self) -> str | None:
        """As Markdown. A study has one even if some of its cells failed."""
        return self.record.study_table.read().decode() if self.record.study_table.exists() else None

    def outcome(self) -> dict[str, Any]:
        """Raises the run's failure."""
        return outcome_of(self.record, self.ending, f"The log is {log_file(self.record)}")


@dataclass(frozen=True)
class RunView:
    id: str
    about: About
    state: State
    ending: Ending | None
    outcome: dict[str, Any]
    steps: dict[str, StepStatus]
    seconds: float | None  # once it has ended, without its wait in the queue


def run(kind: Kind, request: SettingsDict, watch: Watch, in_docker: bool = False, image: str | None = None) -> EndedRun:
    """On this machine, to its end."""
    check_request(kind, request)
    if kind != "study" and not store_exists():
        _refuse_wrong_folder(kind, request)
    container = ""
    if in_docker:
        from pacflow.components.declaration import IMAGE
        from pacflow.launch.containers import require_image

        require_image(container := image or IMAGE)
    record = create_run(open_store(), request, kind)
    return EndedRun(record, run_locally(record, watch, container))


def _refuse_wrong_folder(kind: Kind, request: SettingsDict) -> None:
    """The first step would say the same, but only after a home had been made to record it in."""
    if kind == "retrain" and "data" not in request:
        raise nothing_to_retrain(request.get("name", "pacflow"))
    for name in INPUTS:
        for location in each_of(request.get("data", {}).get(name, [])):
            if not is_remote(location) and not Path(location).exists() and not open_store().files.walk(location):
                raise no_such_input(f"--{name}", location)


def start(kind: Kind, request: SettingsDict, kubeflow: Kubeflow | None = None) -> str:
    """On Kubeflow, or here after the runs before it. Returns at once, with a name that `find` takes.

    The same request gives the same run while that one has yet to read its inputs, so asking twice does no harm.
    """
    last = last_start(open_store(), kind, request)
    with layout.starts(open_store()).lock():
        job, at = last.read_json_or(("none", 0))
        earlier, is_recent = find(job), time.time() - at < _DOUBLE_CLICK_SECONDS
        if (earlier.state() == "queued" or (is_recent and not earlier.ending())) if earlier else is_recent:
            return job
        last.write_json((job := _start(kind, request, kubeflow), time.time()))
    return job


def _start(kind: Kind, request: SettingsDict, kubeflow: Kubeflow | None) -> str:
    if kubeflow:
        from pacflow.api.cluster import submit

        return submit(kubeflow, kind, request, {}).job
    check_request(kind, request)
    enqueue(record := create_run(open_store(), request, kind))
    return record.id


def stop(record: RunRecord, kubeflow: Kubeflow | None = None) -> None:
    if record.ending():
        if record.past_stopping.exists():
            raise UserError("It is too late to stop: the run has ended, and has registered its model.")
        return
    if record.about.job and not kubeflow:
        raise UserError("This run is on Kubeflow. Cancel it there, or start the page with --host.")
    if not ask_to_stop(record):
        raise UserError(TOO_LATE)
    if record.about.job and kubeflow:
        from pacflow.launch.submission import terminate

        terminate(kubeflow, record)


def find(job: str) -> RunRecord | None:
    return RunRecord.of_job(open_store(), job)


def view(record: RunRecord, with_steps: bool = True) -> RunView:
    ending = record.ending()
    steps = record.statuses() if with_steps or not ending else {}
    outcome = record.outcome.read_json_or({}) if ending else {}
    seconds = max(0, ending.at - record.began.read_json_or(record.about.started)) if ending else None
    return RunView(record.id, record.about, record.state(), ending, outcome, steps, seconds)


def candidates(record: RunRecord) -> dict[str, dict[str, float]]:
    """The estimate of each that has been weighed so far, by its title."""
    found = weighed(record) or record.summary_of("shortlist")
    return {CANDIDATE_TITLES[name]: each["estimate"] for name, each in found.get("candidates", {}).items()}


def whole_request(record: RunRecord) -> SettingsDict:
    """With what a retraining took over from its champion."""
    earlier = ModelFolder(record.store, record.about.name).last_request() if record.about.kind == "retrain" else {}
    return record.plan.request if record.has_plan() and record.plan.request else overlay(earlier, record.request())


def list_runs(skip: int, count: int) -> tuple[list[RunView], bool]:
    """The newest first, and whether there are older ones."""
    folders = layout.runs(open_store()).children()[::-1]
    with ThreadPoolExecutor(16) as pool:
        views = pool.map(lambda folder: view(RunRecord(folder.uri), with_steps=False), folders[skip : skip + count])
        return list(views), len(folders) > skip + count


def curve(record: RunRecord, step: str, status: StepStatus) -> list[dict[str, float]]:
    """A finished step's is whole, unless a clean-up has taken it."""
    is_whole = status.result and step in TRAINING_STEPS
    return record.summary_of(step).get("history", status.curve) if is_whole else status.curve


def end_of_log(record: RunRecord) -> str:
    if not log_file(record).exists():
        return ""
    with log_file(record).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES))
        return without_credentials(re.sub(r"\x1b\[[\d;]*m", "", file.read().decode(errors="replace")))


def keep_ending_abandoned_runs() -> None:
    while True:
        with suppress(RunError, OSError):
            sweep(open_store())
        time.sleep(_SWEEP_SECONDS)

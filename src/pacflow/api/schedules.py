"""Retraining on a schedule."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pacflow.api.runs import RunView, find, view
from pacflow.api.servers import connect_to_kubeflow
from pacflow.config.request import SettingsDict
from pacflow.errors import OutOfDate
from pacflow.runs.transitions import last_start
from pacflow.scheduling.cron import in_words, upcoming
from pacflow.scheduling.schedules import Schedule, Schedules, StoredSchedules
from pacflow.store.home import open_store


class Described(NamedTuple):
    schedule: Schedule
    when: str
    upcoming: list[str]
    last: RunView | None  # its last run


def open_schedules(host: str | None, namespace: str | None, changes: SettingsDict | None = None) -> Schedules:
    """Kubeflow's recurring runs if there is a host, and otherwise those in the store."""
    if not host:
        return StoredSchedules(open_store())
    from pacflow.scheduling.recurring import RecurringRuns

    return RecurringRuns(connect_to_kubeflow(host, namespace), changes)


def describe(schedules: Schedules) -> list[Described]:
    return [
        Described(each, in_words(each.cron), upcoming(each.cron, schedules.zone), _last_run(each))
        for each in schedules.list()
    ]


def _last_run(schedule: Schedule) -> RunView | None:
    record = find(last_start(open_store(), "began", schedule.request).read_json_or("none"))
    return view(record, with_steps=False) if record else None


def set_time(schedules: Schedules, new: Schedule, was: str) -> None:
    """Of a schedule that is there, only the time changes. `was` is its line as the person saw it, or empty."""
    old = next((each for each in schedules.list() if each.name == new.name), None)
    if old and old.cron == new.cron:
        return
    if (old.cron if old else "") != was:
        now = f"runs {in_words(old.cron)[0].lower()}{in_words(old.cron)[1:]} by now" if old else "has been deleted"
        raise OutOfDate(f"The schedule of {new.name} {now}, so nothing was changed.")
    schedules.put(replace(old, cron=new.cron) if old else new)


def run_schedules(say: Callable[[str], None]) -> None:
    """Those in the store, until this process ends."""
    from pacflow.scheduling.scheduler import keep_schedules

    keep_schedules(open_store(), say, threading.Event())

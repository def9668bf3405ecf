"""Retraining on a schedule."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from pacflow.api.servers import connect_to_kubeflow
from pacflow.config.request import SettingsDict
from pacflow.scheduling.cron import in_words, upcoming
from pacflow.scheduling.schedules import Schedule, Schedules, StoredSchedules
from pacflow.store.home import open_store


class Described(NamedTuple):
    schedule: Schedule
    when: str
    upcoming: list[str]


def open_schedules(host: str | None, namespace: str | None, changes: SettingsDict | None = None) -> Schedules:
    """Kubeflow's recurring runs if there is a host, and otherwise those in the store."""
    if not host:
        return StoredSchedules(open_store())
    from pacflow.scheduling.recurring import RecurringRuns

    return RecurringRuns(connect_to_kubeflow(host, namespace), changes)


def describe(schedules: Schedules) -> list[Described]:
    return [Described(found, in_words(found.cron), upcoming(found.cron, schedules.zone)) for found in schedules.list()]


def run_schedules(say: Callable[[str], None]) -> None:
    """Those in the store, until this process ends."""
    from pacflow.scheduling.scheduler import keep_schedules

    keep_schedules(open_store(), say, threading.Event())

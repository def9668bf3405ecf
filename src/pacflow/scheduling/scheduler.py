"""Running the stored schedules. Like Kubeflow's, each runs one at a time and does not make up for missed times."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from pacflow.errors import RunError
from pacflow.launch.queue import enqueue
from pacflow.runs.transitions import create_run
from pacflow.scheduling.cron import next_times
from pacflow.scheduling.schedules import Schedule, StoredSchedules
from pacflow.store.path import StorePath
from pacflow.tracking.webhook import notify

_REREAD_SECONDS = 5


@dataclass
class Crontab(BaseTrigger):
    """APScheduler's own reading of a crontab line counts the weekdays from Monday."""

    line: str

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return next(iter(next_times(self.line, previous_fire_time or now)), None)


def keep_schedules(store: StorePath, say: Callable[[str], None], stop: threading.Event) -> None:
    schedules = StoredSchedules(store)
    standing_by = cache(
        lambda: say("Another pacflow is running the schedules. This one stands by, and may be stopped.")
    )
    with schedules.place.lock(standing_by):
        scheduler, known = BackgroundScheduler(timezone=schedules.zone), list[Schedule]()
        scheduler.start()
        while True:
            with suppress(RunError):  # through an outage of the store, the schedules last read go on
                wanted = [schedule for schedule in schedules.list() if not schedule.paused]
                for schedule in (schedule for schedule in known if schedule not in wanted):
                    scheduler.remove_job(schedule.name)
                for schedule in (schedule for schedule in wanted if schedule not in known):
                    scheduler.add_job(
                        _fire, Crontab(schedule.cron), (store, schedule, say), id=schedule.name, misfire_grace_time=300
                    )
                known = wanted
            if stop.wait(_REREAD_SECONDS):
                return scheduler.shutdown(wait=False)


def _fire(store: StorePath, schedule: Schedule, say: Callable[[str], None]) -> None:
    try:
        run = create_run(store, schedule.request, "retrain")
        say(f"{schedule.name}: run {run.id} starts.")
        enqueue(run).join()
        ending = run.ending()
        say(f"{schedule.name}: {ending.message if ending else 'The run was killed.'}")
    except (RunError, OSError) as error:
        say(text := f"{schedule.name} could not be retrained. {error}")
        notify("failed", text, name=schedule.name)

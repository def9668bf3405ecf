import threading
from datetime import UTC, datetime, timedelta

import pytest
from in_process import call
from samples import wait_until

from pacflow.errors import UserError
from pacflow.scheduling import scheduler
from pacflow.scheduling.cron import checked, for_kubeflow
from pacflow.scheduling.schedules import Schedule, StoredSchedules
from pacflow.store.home import open_store


@pytest.mark.parametrize(
    ("line", "converted"),
    [("0 2 * * *", "0 0 2 * * *"), (" @weekly ", "0 0 0 * * 0"), ("*/15 * * jul 5-7", "0 */15 * * jul 0,5,6")],
)
def test_kubeflow_gets_seconds_first(line, converted):
    assert for_kubeflow(checked(line)) == converted


@pytest.mark.parametrize("line", ["0 0 2 * * *", "2am", "61 2 * * *", "0 2 L * *", "0 2 * * 1#2", "0 0 31 2 *", ""])
def test_other_lines_are_refused(line):
    with pytest.raises(UserError, match="Write minute, hour"):
        checked(line)


def test_weekday_one_is_monday():
    following = scheduler.Crontab("0 2 * * 1").get_next_fire_time(None, datetime(2027, 1, 2, tzinfo=UTC))
    assert following == datetime(2027, 1, 4, 2, tzinfo=UTC)


def test_a_stored_schedule_starts_retraining_one_at_a_time_until_it_is_paused(home, monkeypatch):
    monkeypatch.setattr(scheduler, "next_times", lambda line, after: [after + timedelta(seconds=0.3)])
    monkeypatch.setattr(scheduler, "_REREAD_SECONDS", 0.1)
    said, stop = [], threading.Event()
    StoredSchedules(open_store()).put(Schedule("cats", "0 2 * * *", {"name": "cats"}))
    keeper = threading.Thread(target=scheduler.keep_schedules, args=(open_store(), said.append, stop))
    keeper.start()
    try:
        wait_until(lambda: said)
        stop.wait(1)  # three more of its times pass while the first run is starting
        call("schedule", "pause", "cats")
        wait_until(lambda: len(said) > 1)
        stop.wait(1)
    finally:
        stop.set()
        keeper.join()
    assert len(said) == 2
    assert "There is no model cats" in said[1]
    assert call("schedule", "list").startswith("cats: At 02:00 every day. Paused. Its last run failed: There is no")
    call("schedule", "delete", "cats")
    assert call("schedule", "list") == "There are no schedules.\n"

"""Crontab lines, read as Debian's cron reads them."""

import re
from datetime import datetime, tzinfo
from itertools import islice

from cronsim import CronSim, CronSimError

from pacflow.errors import UserError

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def checked(line: str) -> str:
    fields = _NICKNAMES.get(line.strip(), line).split()
    hint = 'Write minute, hour, day, month and weekday, such as "0 2 * * *" for 02:00 every day.'
    if len(fields) != 5 or re.search(r"#|(?<![a-z])l", line.lower()):  # Kubeflow knows no "last" or "second Monday"
        raise UserError(f"{line!r} is not a plain crontab line. {hint}")
    try:
        CronSim(" ".join(fields), datetime.now())
    except CronSimError as error:
        raise UserError(f"{line!r}: {error}. {hint}") from None
    return " ".join(fields)


def in_words(line: str) -> str:
    return CronSim(line, datetime.now()).explain()


def next_times(line: str, after: datetime, count: int = 1) -> list[datetime]:
    return list(islice(CronSim(line, after), count))


def upcoming(line: str, zone: tzinfo) -> list[str]:
    return [f"{time:%A} {time.day} {time:%B at %H:%M %Z}" for time in next_times(line, datetime.now(zone), 3)]


def for_kubeflow(line: str) -> str:
    """Kubeflow reads seconds first, and refuses 7 for Sunday."""
    *fields, weekdays = line.split()
    if "7" in weekdays:
        weekdays = ",".join(map(str, sorted({int(day) % 7 for day in CronSim(line, datetime.now()).weekdays})))  # type: ignore[arg-type]
    return " ".join(["0", *fields, weekdays])

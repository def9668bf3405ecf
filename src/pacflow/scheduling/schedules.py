"""Schedules without a cluster. They are kept in the store, and `scheduler` runs them."""

from dataclasses import asdict, dataclass, replace
from datetime import tzinfo
from typing import Protocol

from tzlocal import get_localzone

from pacflow.config.request import SettingsDict, model_name
from pacflow.errors import UserError
from pacflow.runs.pairing import require_pairing
from pacflow.store import layout
from pacflow.store.path import StorePath


@dataclass(frozen=True)
class Schedule:
    name: str  # of the model, which has one at most
    cron: str
    request: SettingsDict
    paused: bool = False


class Schedules(Protocol):
    zone: tzinfo

    def list(self) -> list[Schedule]: ...
    def put(self, schedule: Schedule) -> None: ...
    def pause(self, name: str, paused: bool) -> None: ...
    def delete(self, name: str) -> None: ...


def no_such_schedule(name: str) -> UserError:
    return UserError(f"There is no schedule for {name}. 'pacflow schedule list' shows them all.")


class StoredSchedules:
    def __init__(self, store: StorePath) -> None:
        self._store, self.place = store, layout.schedules(store)
        self.zone: tzinfo = get_localzone()

    def list(self) -> list[Schedule]:
        return [Schedule(**saved) for file in self.place.children() if (saved := file.read_json_or(None))]

    def put(self, schedule: Schedule) -> None:
        """A pause carries over."""
        self._write(replace(schedule, paused=any(each.paused for each in self.list() if each.name == schedule.name)))

    def pause(self, name: str, paused: bool) -> None:
        self._write(replace(Schedule(**self._file(name).read_json()), paused=paused))

    def _write(self, schedule: Schedule) -> None:
        require_pairing(self._store, schedule.name)
        (self.place / f"{model_name(schedule.name)}.json").write_json(asdict(schedule))

    def delete(self, name: str) -> None:
        require_pairing(self._store)
        self._file(name).delete()

    def _file(self, name: str) -> StorePath:
        if not (file := self.place / f"{model_name(name)}.json").exists():
            raise no_such_schedule(name)
        return file

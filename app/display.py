"""What the terminal shows. Progress goes to standard error, and results to standard output."""

import json
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.progress import Progress as Bars
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from pacflow.components.run_folder import StepStatus
from pacflow.progress import Progress
from pacflow.tracking.connection import is_embedded, tracking_uri, without_credentials

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_STYLES = {"done": "green", "reused": "cyan", "skipped": "dim", "failed": "red"}
_LOG_SECONDS = 15


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _activity(status: StepStatus) -> str:
    left = "" if status.seconds_left is None else f", {_clock(status.seconds_left)} left"
    return f"{status.note} {status.done:,}/{status.total:,}{left}" if status.total else "starting"


class RunDisplay:
    """A line for each finished step, under which a terminal shows the running one. A log gets a line now and then."""

    def __init__(self) -> None:
        self._live = Live(console=console, transient=True, refresh_per_second=4)
        self._spinner = Spinner("dots")
        self._finished: set[str] = set()
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, statuses: dict[str, StepStatus]) -> None:
        running = Table.grid(padding=(0, 1))
        for name, status in statuses.items():
            if status.state == "running":
                bar = ProgressBar(status.total or None, status.done, width=20)
                running.add_row(f"{name:9}", self._spinner, bar, Text(_activity(status)))
                if not console.is_terminal and status.total and time.monotonic() - self._logged >= _LOG_SECONDS:
                    self._logged = time.monotonic()
                    console.print(f"{name:9} {_activity(status)}")
            elif name not in self._finished:
                self._finished.add(name)
                self._logged = time.monotonic()
                _print_finished(name, status)
        self._live.update(running)


def _print_finished(name: str, status: StepStatus) -> None:
    if name == "configure":  # its outcome is the choice of settings, or the one message of a mistake
        if status.state == "done":
            console.print(status.note)
        return
    note = "" if status.state == "failed" else status.note
    state = (f"{status.state:7}", _STYLES[status.state])
    console.print(Text.assemble(f"{name:9} ", state, f" {_clock(status.seconds):>5}  {note}".rstrip()))
    for notice in status.notices:
        console.print(Text(f"{'':9} {notice}", "yellow"))


def print_outcome(outcome: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome))
        return
    uri = without_credentials(tracking_uri())
    print(f"\n{outcome['verdict']}\n")
    standing = "the champion" if outcome["champion"] else "the challenger; the bare name still means the champion"
    print(f"Model   {outcome['model_uri']} ({standing})")
    print(f"Use it  pacflow predict {shlex.quote(outcome['model_uri'])} IMAGES --output predictions.csv")
    print(f"Report  {outcome['report']}")
    print(f"MLflow  {f'mlflow ui --backend-store-uri {shlex.quote(uri)}' if is_embedded() else uri}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task("starting", total=None)
        yield lambda activity, done, total: bars.update(task, description=activity, completed=done, total=total)

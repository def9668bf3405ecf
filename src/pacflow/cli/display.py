"""What the terminal shows. Progress goes to standard error, and results to standard output."""

import json
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console
from rich.live import Live
from rich.progress import Progress as Bars
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from pacflow.api.servers import mlflow_address, mlflow_command
from pacflow.api.text import clock
from pacflow.progress import Progress
from pacflow.runs.record import RunRecord, StepStatus
from pacflow.runs.transitions import judge

if TYPE_CHECKING:
    from pacflow.api.checking import DataCheck

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_STYLES = {"done": "green", "reused": "cyan", "skipped": "dim", "failed": "red"}
_CELL_STATES: dict[str, Any] = {"FINISHED": "done", "UNCHANGED": "reused"}
_LOG_SECONDS = 15


def _activity(status: StepStatus) -> str:
    left = "" if status.seconds_left is None else f", {clock(status.seconds_left)} left"
    return f"{status.note} {status.done:,}/{status.total:,}{left}" if status.total else "starting"


class RunDisplay:
    """A line for each finished step, under which a terminal shows the running one. A log gets a line now and then."""

    def __init__(self) -> None:
        self._live = Live(console=console, transient=True, refresh_per_second=4)
        self._spinner = Spinner("dots")
        self._finished: set[str] = set()
        self._logged = time.monotonic()
        self._cells: dict[str, RunRecord] | None = None  # a study's that have not been told of, by their labels

    def __enter__(self) -> Self:
        if console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, run: RunRecord) -> None:
        running, statuses = Table.grid(padding=(0, 1)), run.statuses()
        if run.about.kind == "study" and "configure" in self._finished:
            statuses |= self._cell_statuses(run)
        for name, status in statuses.items():
            if status.state == "running":
                bar = ProgressBar(status.total or None, status.done, width=20)
                running.add_row(f"{name:12}", self._spinner, bar, Text(_activity(status)))
                if not console.is_terminal and status.total and time.monotonic() - self._logged >= _LOG_SECONDS:
                    self._logged = time.monotonic()
                    console.print(f"{name:12} {_activity(status)}")
            elif name not in self._finished:
                self._finished.add(name)
                self._logged = time.monotonic()
                _print_finished(name, status)
        self._live.update(running)

    def _cell_statuses(self, study: RunRecord) -> dict[str, StepStatus]:
        if self._cells is None:
            titles = {
                cell["run"]: ", ".join([*cell["labels"].values(), f"seed {cell['seed']}"]) for cell in study.cells()
            }
            self._cells = {title: RunRecord.named(study.store, name) for name, title in titles.items()}
        found = {}
        for title, cell in list(self._cells.items()):
            if not (steps := list(cell.statuses().values())):
                break  # they start in order
            has_failed = any(step.state == "failed" for step in steps)
            if ending := judge(cell) if has_failed else cell.ending():
                state = _CELL_STATES.get(ending.status, "failed")
                notices = [ending.message] if state == "failed" else []
                found[title] = StepStatus(state, notices=notices, seconds=sum(step.seconds for step in steps))
                del self._cells[title]
            else:
                found[title] = next((step for step in steps if step.state == "running"), StepStatus())
        return found


def _print_finished(name: str, status: StepStatus) -> None:
    if name == "configure":  # its outcome is the choice of settings, or the one message of a mistake
        if status.state == "done":
            console.print(status.note)
        return
    note = "" if status.state == "failed" else status.note
    state = (f"{status.state:7}", _STYLES[status.state])
    console.print(Text.assemble(f"{name:12} ", state, f" {clock(status.seconds):>5}  {note}".rstrip()))
    for notice in status.notices:
        console.print(Text(f"{'':12} {notice}", "yellow"))


def print_outcome(outcome: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome))
        return
    paragraphs, gate = [outcome["verdict"]], outcome.get("gate")
    if gate and outcome["champion"]:  # else the verdict begins with it
        paragraphs.insert(gate["decision"] == "first", f"{gate['title']} {gate['reason']}")
    print("".join(f"\n{text}\n" for text in paragraphs) if outcome.get("report") else outcome["verdict"])
    if gate:
        print(f"Served  {outcome['served']}")
        if outcome["champion"]:
            print(f"Use it  pacflow predict {shlex.quote(outcome['served'])} IMAGES --output predictions.csv")
        else:
            print(f"Unused  {outcome['model_uri']}")
    if outcome.get("report"):
        print(f"Report  {outcome['report']}")
        print(f"MLflow  {mlflow_command() or mlflow_address()}")


def print_check(found: DataCheck) -> None:
    table = Table("Class", box=None, pad_edge=False)
    for role in found.counts:
        table.add_column(role, justify="right")
    for name in [*found.classes, ""]:
        if any(counts := [by_class.get(name, 0) for by_class in found.counts.values()]):
            table.add_row(name or "(unknown)", *(f"{count:,}" if count else "" for count in counts))
    Console(markup=False, highlight=False, emoji=False).print(table)
    print("", *found.notices, *(f"Unreadable: {uri} ({cause})" for uri, cause in found.unreadable.items()), sep="\n")
    if not found.problems:
        print(f"The data can be used. {found.recipe}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task("starting", total=None)
        yield lambda activity, done, total: bars.update(task, description=activity, completed=done, total=total)

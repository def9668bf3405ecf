"""The command line."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from pacflow.cli import analysis, cluster, labels, models, schedule, training, upkeep
from pacflow.config.threads import THREAD_SETTINGS
from pacflow.errors import RunError, UserError, explain

app = typer.Typer(
    help="Adapt an image classifier to a new domain with few labels.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in training, models, analysis, labels, cluster, upkeep:
    app.add_typer(group.commands)
app.add_typer(schedule.commands, name="schedule")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"pacflow {version('pacflow')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    from pacflow.api.servers import be_impatient

    be_impatient()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    os.environ.update(THREAD_SETTINGS | os.environ)
    # Searching torch's and MLflow's objects for garbage, while they load and again at exit, takes a second or two.
    gc.set_threshold(1_000_000)
    status = 1
    atexit.register(lambda: _leave(status))  # registered first, so it runs after the libraries' own handlers
    sys.exit(status := _run())


def _run() -> int:
    try:
        return app()
    except SystemExit as ended:  # how Typer always ends
        if isinstance(ended.code, str):
            raise
        return ended.code or 0
    except (UserError, RunError, OSError) as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1


def _leave(status: int) -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)

"""The command line."""

import atexit
import gc
import os
import signal
import sys

import typer

from pacflow.cli import cluster, labels, models, schedule, training, upkeep
from pacflow.errors import RunError, UserError, explain

app = typer.Typer(
    help="Adapt an image classifier to a new domain with few labels.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in training, models, labels, cluster, upkeep:
    app.add_typer(group.commands)
app.add_typer(schedule.commands, name="schedule")


@app.callback()
def _before_any_command() -> None:
    from pacflow.api.servers import be_impatient

    be_impatient()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    # PyTorch's threads otherwise spin while they wait, which slows training fiftyfold when another program is busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # but waking them for each small operation costs a third of a step
    # Searching torch's and MLflow's objects for garbage, while they load and again at exit, takes a second or two.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (UserError, RunError, OSError) as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)

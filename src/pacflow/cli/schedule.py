"""pacflow schedule."""

from typing import Annotated, Any

from typer import Option, Typer
from typer.core import TyperGroup

from pacflow.cli import options
from pacflow.cli.options import Host, Name, Namespace, takes_request


class _CreatesByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in self.commands or args[0] == "--help"
        return super().parse_args(ctx, args if named else ["create", *args])


commands = Typer(
    cls=_CreatesByDefault,
    no_args_is_help=True,
    help="""Retrain on a schedule: pacflow schedule --cron "0 2 * * *" --name NAME.

    With --host or KF_PIPELINES_ENDPOINT it is a Kubeflow recurring run. Otherwise this command runs it.""",
)


def _open(host: str | None, namespace: str | None, changes: dict[str, Any] | None = None) -> Any:
    from pacflow.api.schedules import open_schedules

    return open_schedules(host, namespace, changes)


@commands.command()
@takes_request
def create(
    request: dict[str, Any],
    cron: Annotated[str, Option(help='A crontab line, such as "0 2 * * *".')],
    host: Host = None,
    namespace: Namespace = None,
    image: options.Image = None,
    cluster: options.ClusterFile = None,
) -> None:
    """Create or replace a model's schedule. It takes the inputs of 'retrain', and the word 'create' may be left out."""
    from pacflow.api.requests import build_schedule

    schedule = build_schedule(cron, request)
    schedules = _open(host, namespace, options.cluster_changes(cluster, image=image))
    schedules.put(schedule)
    _show(schedules, schedule.name)
    if not host:
        run()


@commands.command()
def run() -> None:
    """Run the schedules on this machine until stopped, as 'pacflow ui' also does."""
    from pacflow.api.schedules import run_schedules
    from pacflow.cli.display import console

    console.print("Running the schedules. After Ctrl-C, 'pacflow schedule run' takes them up again.")
    run_schedules(console.print)


@commands.command("list")
def list_schedules(host: Host = None, namespace: Namespace = None) -> None:
    """Show the schedules and their next times."""
    _show(_open(host, namespace))


@commands.command()
def pause(name: Name, host: Host = None, namespace: Namespace = None) -> None:
    """Stop a schedule until it is resumed. Missed times are not made up for."""
    _open(host, namespace).pause(name, True)
    print(f"The schedule of {name} is paused.")


@commands.command()
def resume(name: Name, host: Host = None, namespace: Namespace = None) -> None:
    """Let a paused schedule go on."""
    (schedules := _open(host, namespace)).pause(name, False)
    _show(schedules, name)


@commands.command()
def delete(name: Name, host: Host = None, namespace: Namespace = None) -> None:
    """Remove a schedule."""
    _open(host, namespace).delete(name)
    print(f"The schedule of {name} is deleted.")


def _show(schedules: Any, name: str | None = None) -> None:
    from pacflow.api.schedules import describe

    found = [each for each in describe(schedules) if name in (None, each.schedule.name)]
    for schedule, when, upcoming, last in found:
        failure = (
            f" Its last run failed: {last.ending.message}" if last and last.ending and last.state == "failed" else ""
        )
        print(
            f"{schedule.name}: {when}. {'Paused' if schedule.paused else f'Next: {upcoming[0]}'}.{failure}", flush=True
        )
    if not found:
        print("There are no schedules.")

"""Commands that run a pipeline on this machine, or look at what it would be given."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from pacflow.cli import options
from pacflow.cli.options import Runner, takes_request
from pacflow.errors import UserError

if TYPE_CHECKING:
    from pacflow.runs.record import Kind

commands = Typer()


@commands.command()
@takes_request
def run(
    request: dict[str, Any],
    runner: options.RunnerOption = Runner.subprocess,
    image: options.Image = None,
    as_json: options.AsJson = False,
) -> None:
    """Adapt a classifier and register it.

    A DIR is a folder, an s3:// prefix, a zip archive, a table or a 'path label' list. Each may be given several times.
    """
    _run("run", request, runner, image, as_json)


@commands.command()
@takes_request
def retrain(
    request: dict[str, Any],
    runner: options.RunnerOption = Runner.subprocess,
    image: options.Image = None,
    as_json: options.AsJson = False,
) -> None:
    """Train again if there is new data, and promote the result if it is better.

    Whatever is left out, the inputs too, is as it was for the champion of --name.
    """
    _run("retrain", request, runner, image, as_json)


@commands.command()
def demo(
    folders: Annotated[Path | None, Option(metavar="DIR", help="Only write its images, for the tutorial.")] = None,
    assignments: options.Assignments = None,
    runner: options.RunnerOption = Runner.subprocess,
    image: options.Image = None,
    as_json: options.AsJson = False,
) -> None:
    """Adapt from printed digits to handwritten ones. Needs no download."""
    from pacflow.api.demo import demo_options, write_tutorial
    from pacflow.api.requests import build_request

    if folders:
        write_tutorial(folders)
        return
    _run("run", build_request(None, demo_options(), assignments or []), runner, image, as_json)


@commands.command()
def study(
    file: Annotated[Path, Argument(help="The study, in YAML.")],
    only: Annotated[list[str] | None, Option(metavar="AXIS=A,B", help="Keep only these values of an axis.")] = None,
    assignments: options.Assignments = None,
    runner: options.RunnerOption = Runner.subprocess,
    image: options.Image = None,
    submit: Annotated[bool, Option("--submit", help="Run it on Kubeflow.")] = False,
    host: options.Host = None,
    namespace: options.Namespace = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a grid of settings and seeds, and tabulate it."""
    from pacflow.api.requests import build_study
    from pacflow.cli.cluster import submit_and_tell

    request = build_study(file, only or [], assignments or [])
    if submit:
        submit_and_tell("study", request, host, namespace, options.cluster_changes(None, image=image), False, as_json)
    else:
        _run("study", request, runner, image, as_json)


@commands.command()
@takes_request
def check(request: dict[str, Any], as_json: options.AsJson = False) -> None:
    """Read every image, and report all that is wrong with the data. Trains nothing."""
    from pacflow.api.checking import check_data
    from pacflow.cli.display import print_check, progress_bar

    with progress_bar() as progress:
        found = check_data(request, progress)
    if as_json:
        print(json.dumps(vars(found)))
    else:
        print_check(found)
    if found.problems:
        raise UserError("\n".join(found.problems))


@commands.command()
def settings(preset: Annotated[str, Option(help="Whose defaults to show: auto, fast or paper.")] = "auto") -> None:
    """List the settings that --set and config files take, with their defaults on this machine.

    Those marked * also follow the images, and are shown for 2,000 of them in 10 classes.
    """
    from pacflow.api.requests import default_settings

    for key, value, description in default_settings(preset):
        print(f"{key:36} {value:12} {description}")


def _run(kind: Kind, request: dict[str, Any], runner: Runner, image: str | None, as_json: bool) -> None:
    from pacflow.api import runs
    from pacflow.cli.display import RunDisplay, print_outcome

    with RunDisplay() as display:
        ended = runs.run(kind, request, display.show, runner == Runner.docker, image)
    if not as_json and (table := ended.study_table()):
        print(f"\n{table}")
    print_outcome(ended.outcome(), as_json)

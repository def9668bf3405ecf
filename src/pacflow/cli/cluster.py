"""Commands for Kubeflow."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from pacflow.cli import options
from pacflow.cli.options import cluster_changes, takes_request

commands = Typer()
Gpus = Annotated[int | None, Option(min=0, help="GPUs for each step, or node, that trains (1).")]
Nodes = Annotated[int | None, Option(min=1, help="Machines that train together (1).")]


def _cluster(file: Path | None, **given: Any) -> Any:
    from pacflow.components.declaration import IMAGE
    from pacflow.config.cluster import Cluster
    from pacflow.config.request import parse_section

    return parse_section(Cluster, {"image": IMAGE} | cluster_changes(file, **given))


@commands.command()
def compile(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write to.")] = Path("compiled"),
    image: options.Image = None,
    gpus: Gpus = None,
    nodes: Nodes = None,
    cluster: options.ClusterFile = None,
) -> None:
    """Write the pipelines, and each component alone, as files for Kubeflow."""
    from pacflow.launch.compiling import PIPELINES, compiled, compiled_components

    wanted = _cluster(cluster, image=image, gpus=gpus, nodes=nodes)
    (output / "components").mkdir(parents=True, exist_ok=True)
    for name, spec in compiled_components(wanted.image).items():
        (output / "components" / f"{name}.yaml").write_bytes(spec)
    for kind, name in PIPELINES.items():
        (output / f"{name}.yaml").write_bytes(compiled(kind, wanted))
        print(output / f"{name}.yaml")


@commands.command()
def deploy(
    host: options.Host = None,
    namespace: options.Namespace = None,
    image: options.Image = None,
    gpus: Gpus = None,
    nodes: Nodes = None,
    cluster: options.ClusterFile = None,
    schedules: Annotated[Path | None, Option(help="A YAML file of all the schedules that deploy keeps.")] = None,
) -> None:
    """Upload the pipelines to Kubeflow. Repeating it changes nothing."""
    from pacflow.api.requests import read_schedules
    from pacflow.launch import deployment
    from pacflow.launch.compiling import PIPELINES
    from pacflow.launch.kubeflow import Kubeflow
    from pacflow.scheduling.recurring import RecurringRuns

    kubeflow, wanted = Kubeflow(host, namespace), _cluster(cluster, image=image, gpus=gpus, nodes=nodes)
    planned = read_schedules(schedules) if schedules else None
    for kind in PIPELINES:
        version, changed = deployment.deploy(kubeflow, kind, wanted)
        link = kubeflow.link(f"pipelines/details/{version.pipeline_id}")
        print(f"{version.name}  {'uploaded' if changed else 'unchanged'}  {link}")
    if planned is not None:
        recurring = RecurringRuns(kubeflow, owner="pacflow deploy")
        for schedule in planned:
            recurring.put(schedule)
            print(f"{schedule.name}  scheduled  {schedule.cron}")
        for name in sorted(recurring.owned() - {schedule.name for schedule in planned}):
            recurring.delete(name)
            print(f"{name}  no longer scheduled")


@commands.command()
@takes_request
def submit(
    request: dict[str, Any],
    retrain: Annotated[bool, Option("--retrain", help="Start the retraining pipeline.")] = False,
    wait: Annotated[bool, Option("--wait", help="Wait, and exit with the run's result.")] = False,
    host: options.Host = None,
    namespace: options.Namespace = None,
    image: options.Image = None,
    cluster: options.ClusterFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Start a run on Kubeflow. It takes the inputs of 'run'."""
    changes = cluster_changes(cluster, image=image)
    submit_and_tell("retrain" if retrain else "run", request, host, namespace, changes, wait, as_json)


def submit_and_tell(
    kind: str, request: dict[str, Any], host: str | None, namespace: str | None, changes: Any, wait: bool, as_json: bool
) -> None:
    from pacflow.api.requests import check_request
    from pacflow.cli.display import RunDisplay, console, print_outcome
    from pacflow.launch import submission
    from pacflow.launch.kubeflow import Kubeflow

    check_request(kind, request)
    kubeflow = Kubeflow(host, namespace)
    submitted = submission.submit(kubeflow, kind, request, changes)
    tell = console.print if as_json else print
    tell(f"Kubeflow  {submitted.kubeflow}\nMLflow    {submitted.mlflow or 'set MLFLOW_TRACKING_URI to get a link'}")
    if wait:
        with RunDisplay() as display:
            outcome = submission.wait(kubeflow, submitted, display.show)
        print_outcome(submitted._asdict() | outcome, as_json)
    elif as_json:
        print(json.dumps(submitted._asdict()))

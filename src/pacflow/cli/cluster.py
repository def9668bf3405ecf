"""Commands for Kubeflow."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from pacflow.cli import options
from pacflow.cli.options import cluster_changes, takes_request

if TYPE_CHECKING:
    from pacflow.runs.record import Kind

commands = Typer()
Gpus = Annotated[int | None, Option(min=0, help="GPUs for each step, or node, that trains (1).")]
Nodes = Annotated[int | None, Option(min=1, help="Machines that train together (1).")]


@commands.command()
def compile(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write to.")] = Path("compiled"),
    image: options.Image = None,
    gpus: Gpus = None,
    nodes: Nodes = None,
    cluster: options.ClusterFile = None,
) -> None:
    """Write the pipelines, and each component alone, as files for Kubeflow."""
    from pacflow.api.cluster import compile_to

    print(*compile_to(output, cluster_changes(cluster, image=image, gpus=gpus, nodes=nodes), cluster), sep="\n")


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
    from pacflow.api.cluster import deploy
    from pacflow.api.servers import connect_to_kubeflow

    changes = cluster_changes(cluster, image=image, gpus=gpus, nodes=nodes)
    for done in deploy(connect_to_kubeflow(host, namespace), changes, schedules):
        print(*done, sep="  ")


@commands.command()
def undeploy(host: options.Host = None, namespace: options.Namespace = None) -> None:
    """Delete the schedules that 'deploy' made, and pause pacflow's others. Pipelines and past runs stay."""
    from pacflow.api.cluster import undeploy
    from pacflow.api.servers import connect_to_kubeflow

    for done in undeploy(connect_to_kubeflow(host, namespace)):
        print(*done, sep="  ")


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
    kind: Kind,
    request: dict[str, Any],
    host: str | None,
    namespace: str | None,
    changes: Any,
    wait: bool,
    as_json: bool,
) -> None:
    from pacflow.api import cluster
    from pacflow.api.servers import connect_to_kubeflow
    from pacflow.cli.display import RunDisplay, console, print_outcome

    kubeflow = connect_to_kubeflow(host, namespace)
    submitted = cluster.submit(kubeflow, kind, request, changes)
    tell = console.print if as_json else print
    tell(f"Kubeflow  {submitted.kubeflow}\nMLflow    {submitted.mlflow or 'set MLFLOW_TRACKING_URI to get a link'}")
    if wait:
        with RunDisplay() as display:
            outcome = cluster.wait(kubeflow, submitted, display.show)
        print_outcome(outcome, as_json)
    elif as_json:
        print(json.dumps(submitted._asdict()))

"""Options that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; see 'pacflow settings'.")
]
AsJson = Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")]
Name = Annotated[str, Argument(help="A registered name.")]
Model = Annotated[str, Argument(help="A registered name (its champion), a models:/ URI or an exported folder.")]
Images = Annotated[list[str], Argument(help="Folders, s3:// prefixes, zip archives, tables, lists or images.")]
ClassMap = Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Rename a class; OLD= leaves it out.")]
Output = Annotated[str, Option("--output", "-o", help="Where to write; - is standard output.")]
Host = Annotated[str | None, Option("--host", envvar="KF_PIPELINES_ENDPOINT", help="The Kubeflow Pipelines API.")]
Namespace = Annotated[str | None, Option(envvar="PACFLOW_NAMESPACE", help="Your profile, in a multi-user Kubeflow.")]
Image = Annotated[str | None, Option(envvar="PACFLOW_IMAGE", help="The container image of the steps.")]
ClusterFile = Annotated[
    Path | None, Option("--cluster", help="A YAML file that says what the steps ask of the cluster.")
]


class Runner(StrEnum):
    subprocess = "subprocess"
    docker = "docker"


RunnerOption = Annotated[Runner, Option(help="Run each step as a process, or in a container.")]


def _images(text: str) -> Any:
    return Option(metavar="DIR", help=text)


def _request(
    config: Annotated[Path | None, Argument(help="A YAML file of settings, which options override.")] = None,
    source: Annotated[list[str] | None, _images("Labelled images of the old domain.")] = None,
    labeled: Annotated[list[str] | None, _images("The few labelled images of the new domain.")] = None,
    unlabeled: Annotated[list[str] | None, _images("Unlabelled images of the new domain.")] = None,
    name: Annotated[str | None, Option(help="The name to register the model under.")] = None,
    validation: Annotated[list[str] | None, _images("Labelled images that choose the stopping point.")] = None,
    test: Annotated[list[str] | None, _images("Labelled images to measure accuracy on.")] = None,
    target: Annotated[list[str] | None, _images("A fully labelled target to draw a split from.")] = None,
    class_map: ClassMap = None,
    shots: Annotated[int | None, Option(help="Labelled images a class to draw from --target (3).")] = None,
    start: Annotated[str | None, Option("--from", metavar="MODEL", help="Adapt this model too; see 'import'.")] = None,
    keep: Annotated[bool, Option("--keep-architecture", help="Make the result the same network as --from.")] = False,
    preset: Annotated[str | None, Option(help="auto (the default), fast or paper.")] = None,
    minutes: Annotated[float | None, Option(help="About how long to take; more time buys accuracy.")] = None,
    backbone: Annotated[str | None, Option(help="alexnet, vgg16, resnet34, convnet or any timm model.")] = None,
    weights: Annotated[str | None, Option(help="pretrained (the default), random, or a weights file.")] = None,
    method: Annotated[str | None, Option(help="pac (the default), cr, s+t, or a rival that 'settings' lists.")] = None,
    pretext: Annotated[str | None, Option(help="rotation, moco, simsiam or none.")] = None,
    seed: Annotated[int | None, Option(help="Decides the split and every random draw (0).")] = None,
    assignments: Assignments = None,
) -> dict[str, Any]:
    from pacflow.api.requests import build_request

    inputs = {"source": source, "labeled": labeled, "unlabeled": unlabeled, "validation": validation, "test": test}
    given = {
        key: paths[0] if len(paths) == 1 else paths for key, paths in (inputs | {"target": target}).items() if paths
    }
    options = {
        **{f"data.{key}": value for key, value in {**given, "shots": shots, "class_map": class_map or None}.items()},
        **{"model.backbone": backbone, "model.weights": weights},
        **{"start.model": start, "start.keep_architecture": keep or None},
        **{"name": name, "preset": preset, "method": method, "pretext": pretext, "seed": seed, "minutes": minutes},
    }
    return build_request(config, options, assignments or [])


def takes_request(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `run`, and passes what they say as its first argument."""
    shared, own = inspect.signature(_request).parameters, list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def wrapped(**values: Any) -> None:
        command(_request(**{name: values.pop(name) for name in shared}), **values)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*shared.values(), *own)]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped


def cluster_changes(file: Path | None, **options: Any) -> dict[str, Any]:
    from pacflow.config.request import nest, overlay, read_settings

    saved = read_settings(file) if file else {}
    return overlay({key: value for key, value in saved.items() if value is not None}, nest(options))

"""Commands on registered models."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pacflow.cli.options import AsJson, Assignments, Images, Model, Name, Output

commands = Typer()
TargetImages = Annotated[list[str] | None, Option(metavar="DIR", help="Target images, in place of those of its run.")]


class Format(StrEnum):
    safetensors = "safetensors"
    torch = "torch"
    onnx = "onnx"


@commands.command()
def predict(
    model: Model,
    images: Images,
    output: Output = "-",
    min_confidence: Annotated[float, Option(min=0, max=1, help="Leave the label empty below this confidence.")] = 0,
) -> None:
    """Label images, as a CSV with the columns path, label and confidence."""
    from pacflow.api.prediction import predict_to
    from pacflow.cli.display import console, progress_bar

    with progress_bar() as progress:
        counts = predict_to(model, images, output, min_confidence, progress)
    notes = [f"Labelled {counts.labeled:,} of {sum(counts):,} images."]
    if counts.declined:
        notes.append(f"{counts.declined:,} fell short of --min-confidence.")
    if counts.unreadable:
        notes.append(f"{counts.unreadable:,} could not be read: see the column 'error'.")
    console.print(*notes)


@commands.command("import")
def import_model(
    file: Annotated[
        str, Argument(help="A state dict, a checkpoint, an ONNX file, a Hugging Face folder or an MLflow model.")
    ],
    name: Annotated[str, Option(help="The name to register it under.")],
    backbone: Annotated[str | None, Option(help="Its architecture, as timm or torchvision calls it.")] = None,
    classes: Annotated[Path | None, Option(help="A file with one class a line, in the outputs' order.")] = None,
    preprocessing: Annotated[Path | None, Option(help="timm's data config, as JSON.")] = None,
    trust: Annotated[bool, Option("--trust", help="Load a file that runs code of its own.")] = False,
    as_json: AsJson = False,
) -> None:
    """Register a classifier that you already have, as it is."""
    from pacflow.api.importing import import_model

    found = import_model(file, name, backbone, classes, preprocessing, trust)
    if as_json:
        print(json.dumps(vars(found)))
        return
    print(f"{found.model_uri} is {_role(found.champion)}: {found.backbone}, with {len(found.classes):,} classes.")
    print(f"Its preprocessing must be what it was trained with. {found.preprocessing}")


def _role(is_champion: bool) -> str:
    return "the champion" if is_champion else "the challenger ('pacflow promote' serves it)"


@commands.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the registered names, each with its champion and challenger."""
    from pacflow.api import models

    found = models.list_models()
    lines = [
        f"{name}: {', '.join(f'{alias} {n}' for alias, n in sorted(own.items(), key=_champion_first))}"
        for name, own in found.items()
    ]
    print(json.dumps({"models": found}) if as_json else "\n".join(lines) or "There are no models.")


def _champion_first(alias: tuple[str, int]) -> bool:
    return alias[0] != "champion"


@commands.command()
def compare(
    name: Name,
    last: Annotated[int, Option(min=1, max=1000, help="How many of the newest versions to show.")] = 20,
    csv: Annotated[str | None, Option(metavar="FILE", help="Also write a CSV; - prints it instead.")] = None,
    picture: Annotated[str | None, Option(metavar="FILE", help="Also draw a PNG.")] = None,
) -> None:
    """Show a model's versions side by side."""
    from pacflow.api.models import versions
    from pacflow.api.outputs import require_harmless, write_output
    from pacflow.cli.comparison import print_versions
    from pacflow.cli.display import progress_bar

    with progress_bar() as progress:
        found = versions(name, last, progress)
    for option, file in ("--csv", csv), ("--picture", picture):
        require_harmless(file or "-", name, option=option)
    if picture:
        from pacflow.api.chart import draw_versions

        write_output(picture, draw_versions(name, found.rows))
    if csv:
        write_output(csv, found.as_csv())
    if "-" not in (csv, picture):
        print_versions(found)


@commands.command()
def promote(name: Name, version: Annotated[int, Argument(help="The version's number.")]) -> None:
    """Make a version the champion."""
    from pacflow.api import models

    print(models.promote(name, version))


@commands.command()
def rollback(name: Name) -> None:
    """Go back to the previous champion."""
    from pacflow.api import models

    print(models.rollback(name))


@commands.command()
def policy(name: Name, assignments: Assignments = None) -> None:
    """Show or change the rules of a name's gate and retraining, which stay until they are changed."""
    from pacflow.api import models
    from pacflow.config.request import as_assignments, parse_assignments

    print(*as_assignments(models.policy(name, parse_assignments(assignments or []))), sep="\n")


@commands.command()
def export(
    model: Model,
    output: Annotated[Path | None, Option("--output", "-o", help="A new folder (NAME-export).")] = None,
    format: Annotated[Format, Option(help="torch adds a state dict, and onnx a model.onnx.")] = Format.safetensors,
    int8: Annotated[bool, Option("--int8", help="Quantise the ONNX model, if that keeps its answers.")] = False,
    images: TargetImages = None,
) -> None:
    """Write a model's weights, labels and preprocessing to a folder."""
    from pacflow.api import models

    found = models.export(model, output, format.value, int8, images)
    print(found.folder)
    if checked := found.int8:
        same = f"{checked['agreement']:.1%} of {checked['images']:,} target images"
        print(f"In int8 it gives the float model's class on {same}.", file=sys.stderr)


@commands.command()
def distill(
    model: Model,
    backbone: Annotated[str, Option(help="The student: any timm model, such as mobilenetv3_large_100.")],
    name: Annotated[
        str | None, Option(help="The name to register it under (the teacher's, with the backbone).")
    ] = None,
    images: TargetImages = None,
    weights: Annotated[str, Option(help="The student's first weights: pretrained, random, or a file.")] = "pretrained",
    size: Annotated[int | None, Option(min=8, max=1024, help="The side of its input (128 to 160).")] = None,
    steps: Annotated[int | None, Option(min=1, help="Training steps; by default they follow its cost.")] = None,
    as_json: AsJson = False,
) -> None:
    """Teach a small network what a model knows, and register it."""
    from pacflow.api.distilling import distill
    from pacflow.cli.display import progress_bar

    with progress_bar() as progress:
        found = distill(model, backbone, name, images, weights, size, steps, progress)
    if as_json:
        print(json.dumps(vars(found)))
        return
    print(f"{found.model_uri} is {_role(found.champion)}: {found.backbone}, taught by {found.teacher}.")
    print(f"They agree on {found.agreement:.1%} of {found.images:,} target images that the student never saw.")
    print(
        f"It has {found.megabytes:.0f} MB and takes {found.milliseconds:.1f} ms an image here, against the teacher's "
        f"{found.teacher_megabytes:.0f} MB and {found.teacher_milliseconds:.1f} ms."
    )


@commands.command()
def serve(
    name: Name,
    port: Annotated[int, Option(min=1, max=65535)] = 5001,
    bind: Annotated[str, Option(help="The address to listen on. The server asks for no password.")] = "127.0.0.1",
    every: Annotated[float, Option(min=0.1, help="Seconds between looks at which version is the champion.")] = 10,
) -> None:
    """Serve a model's champion as MLflow does, following promotions and rollbacks."""
    from pacflow.api import models

    models.serve(name, bind, port, every)

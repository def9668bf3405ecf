"""Commands on registered models."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pacflow.cli.options import Images, Model, Name, Output

commands = Typer()


class Format(StrEnum):
    safetensors = "safetensors"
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

    predict_to(model, images, output, min_confidence)


@commands.command()
def suggest(
    model: Model,
    images: Images,
    count: Annotated[int | None, Option(min=0, help="Images to train on (30, or none with --holdout).")] = None,
    holdout: Annotated[int, Option(min=0, help="Images to draw at random for the holdout, with no guess.")] = 0,
    output: Output = "-",
) -> None:
    """List the images most worth labelling next, as a CSV to fill in and give to 'pacflow label'."""
    from pacflow.api.labeling import suggest_to

    suggest_to(model, images, (0 if holdout else 30) if count is None else count, holdout, output)


@commands.command()
def label(name: Name, labels: Annotated[str, Argument(help="A CSV with path and label, or class folders.")]) -> None:
    """Add labels to a model's labelled set, without touching your files."""
    from pacflow.api.labeling import add_label_file

    print(add_label_file(name, labels))


@commands.command()
def compare(
    name: Name,
    last: Annotated[int, Option(min=1, max=1000, help="How many of the newest versions to show.")] = 20,
    csv: Annotated[str | None, Option(metavar="FILE", help="Also write a CSV; - prints it instead.")] = None,
    picture: Annotated[str | None, Option(metavar="FILE", help="Also draw a PNG.")] = None,
) -> None:
    """Show a model's versions side by side."""
    from pacflow.cli.comparison import compare_versions

    compare_versions(name, last, csv, picture)


@commands.command()
def promote(name: Name, version: Annotated[int, Argument(help="The version's number.")]) -> None:
    """Make a version the champion."""
    from pacflow.registry import champions
    from pacflow.store.home import open_store

    print(champions.promote(open_store(), name, version))


@commands.command()
def rollback(name: Name) -> None:
    """Go back to the previous champion."""
    from pacflow.registry import champions
    from pacflow.store.home import open_store

    print(champions.rollback(open_store(), name))


@commands.command()
def export(
    model: Model,
    output: Annotated[Path | None, Option("--output", "-o", help="A new folder (NAME-export).")] = None,
    format: Annotated[Format, Option(help="onnx adds model.onnx to the weights.")] = Format.safetensors,
) -> None:
    """Write a model's weights, labels and preprocessing to a folder."""
    from pacflow.models.export import export
    from pacflow.registry.lookup import find_model, registered_name

    folder = output or Path(f"{registered_name(model) or Path(model).name}-export")
    export(find_model(model), folder, format == Format.onnx)
    print(folder)


@commands.command()
def serve(
    name: Name,
    port: Annotated[int, Option(min=1, max=65535)] = 5001,
    bind: Annotated[str, Option(help="The address to listen on. The server asks for no password.")] = "127.0.0.1",
    every: Annotated[float, Option(min=0.1, help="Seconds between looks at which version is the champion.")] = 10,
) -> None:
    """Serve a model's champion as MLflow does, following promotions and rollbacks."""
    import threading

    import uvicorn

    from pacflow.registry.following import ChampionModel, scoring_app

    served_model = ChampionModel(name)
    threading.Thread(target=served_model.follow, args=(every, threading.Event()), daemon=True).start()
    uvicorn.run(scoring_app(served_model), host=bind, port=port)

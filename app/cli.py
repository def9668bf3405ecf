"""The commands. Each imports what it needs when it is called, so that `--help` is instant."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pacflow.errors import RunError, UserError

app = typer.Typer(
    help="Adapt an image classifier to a new domain with few labels.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; see 'pacflow settings'.")
]
AsJson = Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")]


def _images(text: str) -> Any:
    return Option(metavar="DIR", help=text)


@app.command()
def run(
    config: Annotated[Path | None, Argument(help="A YAML file of settings, which options override.")] = None,
    source: Annotated[str | None, _images("Labelled images of the old domain.")] = None,
    labeled: Annotated[str | None, _images("The few labelled images of the new domain.")] = None,
    unlabeled: Annotated[str | None, _images("Unlabelled images of the new domain.")] = None,
    name: Annotated[str | None, Option(help="The name to register the model under.")] = None,
    validation: Annotated[str | None, _images("Labelled images that choose the stopping point.")] = None,
    test: Annotated[str | None, _images("Labelled images to measure accuracy on.")] = None,
    target: Annotated[str | None, _images("A fully labelled target to draw a split from.")] = None,
    shots: Annotated[int | None, Option(help="Labelled images a class to draw from --target (3).")] = None,
    preset: Annotated[str | None, Option(help="auto (the default), fast or paper.")] = None,
    backbone: Annotated[str | None, Option(help="alexnet, vgg16, resnet34, convnet or any timm model.")] = None,
    weights: Annotated[str | None, Option(help="pretrained (the default), random, or a weights file.")] = None,
    method: Annotated[str | None, Option(help="pac (the default), cr or s+t.")] = None,
    pretext: Annotated[str | None, Option(help="rotation or none.")] = None,
    seed: Annotated[int | None, Option(help="Decides the split and every random draw (0).")] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Adapt a classifier and register it.

    A DIR is a folder, an s3:// prefix, a CSV with the columns path and label, or a 'path label' list.
    """
    from pacflow.app.requests import build_request

    inputs = {"source": source, "labeled": labeled, "unlabeled": unlabeled, "validation": validation, "test": test}
    options = {
        **{f"data.{key}": value for key, value in {**inputs, "target": target, "shots": shots}.items()},
        **{"model.backbone": backbone, "model.weights": weights},
        **{"name": name, "preset": preset, "method": method, "pretext": pretext, "seed": seed},
    }
    _run(build_request(config, options, assignments or []), as_json)


@app.command()
def demo(assignments: Assignments = None, as_json: AsJson = False) -> None:
    """Adapt from printed digits to handwritten ones. Needs no download."""
    from pacflow.app.demo import demo_options
    from pacflow.app.requests import build_request

    _run(build_request(None, demo_options(), assignments or []), as_json)


def _run(request: dict[str, Any], as_json: bool) -> None:
    from pacflow.app.display import RunDisplay, print_outcome
    from pacflow.pipelines.local import run_locally

    with RunDisplay() as display:
        outcome = run_locally(request, display.show)
    print_outcome(outcome, as_json)


@app.command()
def predict(
    model: Annotated[str, Argument(help="A registered name (its champion), a models:/ URI or a model's folder.")],
    images: Annotated[str, Argument(help="A folder, an s3:// prefix, a CSV, a list or one image.")],
    output: Annotated[str, Option("--output", "-o", help="Where to write; - is standard output.")] = "-",
) -> None:
    """Label images, as a CSV with the columns path, label and confidence."""
    from pacflow.app.predicting import predict_to

    predict_to(model, images, output)


@app.command()
def settings() -> None:
    """List the settings that --set and config files take."""
    from pacflow.config.request import describe

    for key, description in describe():
        print(f"{key:30} {description}")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    # PyTorch's threads otherwise spin while they wait, which slows training fiftyfold when another program is busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        app()
    except (UserError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)

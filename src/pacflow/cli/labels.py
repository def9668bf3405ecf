"""Commands on a name's labels."""

from typing import Annotated

from typer import Argument, Option, Typer

from pacflow.cli.options import Assignments, ClassMap, Images, Model, Name, Output
from pacflow.errors import UserError

commands = Typer()


@commands.command()
def suggest(
    model: Model,
    images: Images,
    count: Annotated[int | None, Option(min=0, help="Images to train on (30, or none with --holdout).")] = None,
    holdout: Annotated[int, Option(min=0, help="Images to draw at random for the holdout, with no guess.")] = 0,
    output: Output = "-",
) -> None:
    """List the images most worth labelling next, as a CSV to fill in and give to 'pacflow label'."""
    from pacflow.api.suggestions import suggest_to
    from pacflow.cli.display import console, progress_bar

    with progress_bar() as progress:
        rows = suggest_to(model, images, (0 if holdout else 30) if count is None else count, holdout, output, progress)
    console.print(f"{rows:,} images. Fill in the column 'label', then run 'pacflow label NAME FILE'.")


@commands.command()
def label(
    name: Name,
    labels: Annotated[list[str] | None, Argument(help="Tables with path and label, or class folders.")] = None,
    withdraw: Annotated[bool, Option("--withdraw", help="Take back the added labels of these images.")] = False,
    undo: Annotated[int | None, Option(metavar="BATCH", help="Put the labels back as they were before it.")] = None,
    class_map: ClassMap = None,
    assignments: Assignments = None,
) -> None:
    """Add labels to a model's labelled set, without touching your files."""
    from pacflow.api import labeling
    from pacflow.api.requests import build_request

    if bool(labels) == (undo is not None):
        raise UserError("Give either a file of labels, or --undo BATCH.")
    request = build_request(None, {"data.class_map": class_map or None}, assignments or [])
    if undo is not None:
        print(labeling.undo_batch(name, undo))
    else:
        print((labeling.withdraw_labels if withdraw else labeling.add_label_files)(name, labels or [], request))


@commands.command()
def labels(
    name: Name,
    output: Output = "-",
    history: Annotated[bool, Option("--history", help="List every change to the added labels instead.")] = False,
) -> None:
    """List a model's labelled target images, as a CSV with the columns path, label and role."""
    from pacflow.api.label_list import label_table
    from pacflow.api.outputs import require_harmless, write_output

    table = label_table(name, history)
    require_harmless(output, name)
    write_output(output, table)

"""Commands that look at what a model makes of images."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

from pacflow.cli.options import AsJson, ClassMap, Images, Model, Output

commands = Typer()


@commands.command()
def evaluate(
    models: Annotated[list[str], Argument(help="Names, models:/ URIs or folders. The first is the one to beat.")],
    test: Annotated[list[str], Option(metavar="DIR", help="Labelled images.")],
    precision: Annotated[float, Option(help="Find the confidence from which on this share is right.")] = 0.95,
    report: Annotated[str | None, Option(metavar="FILE", help="Also write a page with the mistakes.")] = None,
    class_map: ClassMap = None,
    as_json: AsJson = False,
) -> None:
    """Score models on the same labelled images, and log that to MLflow."""
    from pacflow.api.evaluation import evaluate
    from pacflow.cli.comparison import print_evaluation
    from pacflow.cli.display import progress_bar

    with progress_bar() as progress:
        found = evaluate(models, test, precision, report, class_map or [], progress)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        print_evaluation(found)


@commands.command()
def audit(
    model: Model,
    labeled: Annotated[list[str], Argument(help="Class folders, or tables with path and label.")],
    output: Output = "-",
) -> None:
    """List labelled images with the likeliest wrong label first, as a CSV to correct and give to 'pacflow label'."""
    from pacflow.api.auditing import audit_to
    from pacflow.cli.display import console, progress_bar

    with progress_bar() as progress:
        suspects = audit_to(model, labeled, output, progress)
    console.print(f"{sum(bool(each.problem) for each in suspects):,} of {len(suspects):,} labels deserve a look.")


@commands.command()
def embed(
    model: Model, images: Images, output: Annotated[str, Option("--output", "-o", help="A Parquet file to write.")]
) -> None:
    """Write the model's features of each image."""
    from pacflow.api.prediction import embed_to
    from pacflow.cli.display import console, progress_bar

    with progress_bar() as progress:
        counts = embed_to(model, images, output, progress)
    console.print(f"Wrote the features of {counts.labeled:,} of {sum(counts):,} images.")

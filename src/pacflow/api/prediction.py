"""The predict command."""

import sys
from pathlib import Path

from pacflow.cli.display import console, progress_bar
from pacflow.data.listing import Listed, list_images
from pacflow.errors import UserError
from pacflow.registry.lookup import find_model
from pacflow.store.files import absolute
from pacflow.store.home import open_path, open_store


def listed_for(images: str, output: str) -> list[Listed]:
    if Path(output).is_dir():
        raise UserError(f"--output {output} is a folder. Name a file, such as predictions.csv.")
    if absolute(output) == absolute(images):
        raise UserError(f"--output {output} is the input itself. Name another file.")
    return list_images(open_store().files, absolute(images), "IMAGES")


def write_output(output: str, content: bytes) -> None:
    if output == "-":
        sys.stdout.buffer.write(content)
    else:
        open_path(output).write(content)


def predict_to(reference: str, images: str, output: str, min_confidence: float) -> None:
    listed, model = listed_for(images, output), find_model(reference)

    from pacflow.models.prediction import as_table, predict  # imports torch, so mistakes are caught first

    with progress_bar() as progress:
        predictions = list(predict(open_store(), model, listed, progress, min_confidence))
    write_output(output, as_table(predictions))
    failed = [prediction for prediction in predictions if prediction.error]
    if len(failed) == len(predictions):
        raise UserError(f"No image could be read. {failed[0].path}: {failed[0].error}.")
    labeled = sum(bool(prediction.label) for prediction in predictions)
    notes = [f"Labelled {labeled:,} of {len(predictions):,} images."]
    if declined := len(predictions) - len(failed) - labeled:
        notes.append(f"{declined:,} fell short of --min-confidence.")
    if failed:
        notes.append(f"{len(failed):,} could not be read: see the column 'error'.")
    console.print(*notes)

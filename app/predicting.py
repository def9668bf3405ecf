"""The predict command."""

import sys
from pathlib import Path

from pacflow.app.display import console, progress_bar
from pacflow.data.files import absolute
from pacflow.data.listing import list_images
from pacflow.errors import UserError
from pacflow.registry.lookup import find_model
from pacflow.storage.home import open_place, open_store
from pacflow.tracking.connection import fail_quickly


def predict_to(reference: str, images: str, output: str) -> None:
    if Path(output).is_dir():
        raise UserError(f"--output {output} is a folder. Name a file, such as predictions.csv.")
    if absolute(output) == absolute(images):
        raise UserError(f"--output {output} is the input itself. Name another file.")
    store = open_store()
    listed = list_images(store.files, absolute(images), "IMAGES")
    fail_quickly()
    model = find_model(reference)

    from pacflow.models.prediction import as_csv, predict  # imports torch, so mistakes are caught first

    with progress_bar() as progress:
        predictions = list(predict(store, model, listed, progress))
    if output == "-":
        sys.stdout.buffer.write(as_csv(predictions))
    else:
        open_place(output).write(as_csv(predictions))
    failed = [prediction for prediction in predictions if prediction.error]
    if len(failed) == len(predictions):
        raise UserError(f"No image could be read. {failed[0].path}: {failed[0].error}.")
    unread = f" {len(failed):,} could not be read: see the column 'error'." if failed else ""
    console.print(f"Labelled {len(predictions) - len(failed):,} of {len(predictions):,} images.{unread}")

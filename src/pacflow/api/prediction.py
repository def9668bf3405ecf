"""Labelling images with a model."""

import io
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pacflow.api.files import images_for
from pacflow.api.outputs import write_output
from pacflow.config.request import model_name
from pacflow.data.listing import Listed
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.champions import champion
from pacflow.registry.lookup import find_model
from pacflow.store.home import store_or_scratch

if TYPE_CHECKING:
    import pyarrow

    from pacflow.models.prediction import Prediction
    from pacflow.standalone.serving import ServedModel


class Counts(NamedTuple):
    labeled: int
    declined: int
    unreadable: int


def predict_table(
    reference: str, listed: list[Listed], min_confidence: float, progress: Progress
) -> tuple[list[Prediction], bytes]:
    model = find_model(reference)

    from pacflow.models.prediction import as_table, predict  # imports torch, so mistakes are caught first

    with store_or_scratch() as store:
        predictions = list(predict(store, model, listed, progress, min_confidence))
    return predictions, as_table(predictions)


def predict_to(
    reference: str, images: list[str], output: str, min_confidence: float, progress: Progress = silent
) -> Counts:
    predictions, table = predict_table(reference, images_for(images, output, reference), min_confidence, progress)
    write_output(output, table)
    failed = [prediction for prediction in predictions if prediction.error]
    if len(failed) == len(predictions):
        raise UserError(f"No image could be read. {failed[0].path}: {failed[0].error}.")
    labeled = sum(bool(prediction.label) for prediction in predictions)
    return Counts(labeled, len(predictions) - len(failed) - labeled, len(failed))


def embed(reference: str, listed: list[Listed], progress: Progress = silent) -> pyarrow.Table:
    """The features that the model's head sees. An unreadable image has its error instead."""
    import pyarrow as pa

    from pacflow.models.prediction import look_at, stacked

    model, rows = find_model(reference), []
    adapter = model.classifier().requires_grad_(False).adapter
    with store_or_scratch() as store:
        for seen in look_at(store, model, listed, progress):
            features = iter(adapter(stacked(seen, model.spec.backbone.width)).numpy())
            rows += [
                (each.file.uri, each.image or None, None if each.error else next(features), each.error or None)
                for each in seen
            ]
    kinds = {"path": pa.string(), "sha256": pa.string(), "features": pa.list_(pa.float32()), "error": pa.string()}
    return pa.table(
        [pa.array(column, kind) for column, kind in zip(zip(*rows, strict=True), kinds.values(), strict=True)],
        list(kinds),
    )


def embed_to(reference: str, images: list[str], output: str, progress: Progress = silent) -> Counts:
    import pyarrow.parquet as pq

    table, buffer = embed(reference, images_for(images, output, reference), progress), io.BytesIO()
    if (unreadable := table["features"].null_count) == len(table):
        raise UserError(f"No image could be read. {table['path'][0]}: {table['error'][0]}.")
    pq.write_table(table, buffer)
    write_output(output, buffer.getvalue())
    return Counts(len(table) - unreadable, 0, unreadable)


def classify(name: str, content: bytes) -> list[tuple[str, float]]:
    """The champion's classes for one image file, the likeliest first."""
    if not (version := champion(model_name(name))):
        raise UserError(f"{name} has no champion. Promote a version.")
    row = _loaded(version.uri, version.model_id).predict({"image": [content]}).iloc[0]
    if row["error"]:
        raise UserError(f"The model cannot label it: {row['error']}.")
    return sorted(row["probabilities"].items(), key=lambda item: -item[1])


@lru_cache(maxsize=2)
def _loaded(uri: str, model_id: str) -> ServedModel:
    """The id keeps apart two models that have had the same name and number."""
    from pacflow.standalone.serving import ServedModel

    return ServedModel(Path(find_model(uri).classifier_file.uri).parent)

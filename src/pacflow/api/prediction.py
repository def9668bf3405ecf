"""Labelling images with a model."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pacflow.api.files import images_for, write_output
from pacflow.config.request import model_name
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.champions import champion
from pacflow.registry.lookup import find_model
from pacflow.store.home import open_store

if TYPE_CHECKING:
    from pacflow.standalone.serving import ServedModel


class Counts(NamedTuple):
    labeled: int
    declined: int
    unreadable: int


def predict_to(reference: str, images: str, output: str, min_confidence: float, progress: Progress = silent) -> Counts:
    listed, model = images_for(images, output), find_model(reference)

    from pacflow.models.prediction import as_table, predict  # imports torch, so mistakes are caught first

    predictions = list(predict(open_store(), model, listed, progress, min_confidence))
    write_output(output, as_table(predictions))
    failed = [prediction for prediction in predictions if prediction.error]
    if len(failed) == len(predictions):
        raise UserError(f"No image could be read. {failed[0].path}: {failed[0].error}.")
    labeled = sum(bool(prediction.label) for prediction in predictions)
    return Counts(labeled, len(predictions) - len(failed) - labeled, len(failed))


def classify(name: str, content: bytes) -> list[tuple[str, float]]:
    """The champion's classes for one image file, the likeliest first."""
    if not (version := champion(model_name(name))):
        raise UserError(f"{name} has no champion. Promote a version.")
    probabilities = _loaded(version.uri, version.model_id).predict({"image": [content]})["probabilities"][0]
    return sorted(probabilities.items(), key=lambda item: -item[1])


@lru_cache(maxsize=2)
def _loaded(uri: str, model_id: str) -> "ServedModel":
    """The id keeps apart two models that have had the same name and number."""
    from pacflow.standalone.serving import ServedModel

    return ServedModel(Path(find_model(uri).classifier_file.uri).parent)

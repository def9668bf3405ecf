"""Labelling a folder of images."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacflow.data.listing import Listed
from pacflow.data.packing import read_images
from pacflow.data.shards import Decoding, ShardRemoved
from pacflow.data.tables import as_csv
from pacflow.models.hardware import choose_device
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.progress import Progress, silent
from pacflow.store.path import StorePath


class Prediction(NamedTuple):
    path: str
    label: str = ""
    confidence: float | None = None
    error: str = ""
    image: str = ""  # its hash


def predict(
    store: StorePath,
    model: StoredModel,
    listed: Sequence[Listed],
    progress: Progress = silent,
    min_confidence: float = 0.0,
) -> Iterator[Prediction]:
    finished = 0
    inference = Inference(
        store, model, choose_device(None), lambda _, done, __: progress("labelling", finished + done, len(listed))
    )
    is_cached = inference.cache.shards().__contains__
    pixels: dict[str, np.ndarray] = {}
    for reads in read_images(store.files, listed, Decoding.of(model.spec.backbone), is_cached):
        pixels.clear()
        pixels.update({read.image: read.pixels for read in reads if read.pixels is not None})
        readable = [read.image for read in reads if not read.error]
        try:
            rows = iter(inference.probabilities(readable, lambda images: np.stack([pixels[key] for key in images])))
        except ShardRemoved:
            yield from predict(store, model, listed[finished:], progress, min_confidence)
            return
        for read in reads:
            if read.error:
                yield Prediction(read.file.uri, error=read.error)
            else:
                row = next(rows)
                label = model.spec.classes[row.argmax()] if row.max() >= min_confidence else ""
                yield Prediction(read.file.uri, label, float(row.max()), image=read.image)
        finished += len(reads)
        progress("labelling", finished, len(listed))


def as_table(predictions: Sequence[Prediction]) -> bytes:
    """The column `error` is there only if some image has one."""
    columns = 4 if any(prediction.error for prediction in predictions) else 3
    rows = [(path, label, "" if error else f"{sure:.4f}", error) for path, label, sure, error, _ in predictions]
    return as_csv(row[:columns] for row in (Prediction._fields, *rows))

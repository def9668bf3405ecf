"""Labelling a folder of images."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from pacflow.data.listing import Listed
from pacflow.data.packing import read_images
from pacflow.data.shards import Decoding, ShardRemoved
from pacflow.data.tables import as_csv
from pacflow.models.features import FeatureCache
from pacflow.models.hardware import choose_device
from pacflow.models.stored import StoredModel
from pacflow.progress import Progress, silent
from pacflow.store.path import StorePath


class Prediction(NamedTuple):
    path: str
    label: str = ""
    confidence: float | None = None
    error: str = ""
    image: str = ""  # its hash


class Seen(NamedTuple):
    file: Listed
    image: str
    features: np.ndarray | None  # the backbone's
    error: str


def look_at(store: StorePath, model: StoredModel, listed: Sequence[Listed], progress: Progress) -> Iterator[list[Seen]]:
    """The files in order, some at a time."""
    finished, backbone = 0, model.spec.backbone

    def tell(_: str, done: int, __: int) -> None:
        progress("labelling", finished + done, len(listed))

    cache = FeatureCache(store, backbone, model.backbone_file, choose_device(None), tell)
    pixels: dict[str, np.ndarray] = {}
    for reads in read_images(store.files, listed, Decoding.of(backbone), cache.shards().__contains__):
        pixels.clear()
        pixels.update({read.image: read.pixels for read in reads if read.pixels is not None})
        readable = [read.image for read in reads if not read.error]
        try:
            rows = iter(
                cache.features(readable, pixels=lambda images: np.stack([pixels[key] for key in images])).numpy()
            )
        except ShardRemoved:
            yield from look_at(store, model, listed[finished:], progress)
            return
        yield [Seen(read.file, read.image, None if read.error else next(rows), read.error or "") for read in reads]
        finished += len(reads)
        tell("", 0, 0)


def stacked(seen: Sequence[Seen], width: int) -> torch.Tensor:
    """The features of those that could be read."""
    rows = [each.features for each in seen if each.features is not None]
    return torch.from_numpy(np.array(rows, np.float32).reshape(-1, width))


def predict(
    store: StorePath,
    model: StoredModel,
    listed: Sequence[Listed],
    progress: Progress = silent,
    min_confidence: float = 0.0,
) -> Iterator[Prediction]:
    classifier = model.classifier().requires_grad_(False)
    for seen in look_at(store, model, listed, progress):
        rows = iter(classifier(stacked(seen, model.spec.backbone.width)).softmax(dim=1).numpy())
        for file, image, _, error in seen:
            if error:
                yield Prediction(file.uri, error=error)
            else:
                row = next(rows)
                label = model.spec.classes[row.argmax()] if row.max() >= min_confidence else ""
                yield Prediction(file.uri, label, float(row.max()), image=image)


def as_table(predictions: Sequence[Prediction]) -> bytes:
    """The column `error` is there only if some image has one."""
    columns = 4 if any(prediction.error for prediction in predictions) else 3
    rows = [(path, label, "" if error else f"{sure:.4f}", error) for path, label, sure, error, _ in predictions]
    return as_csv(row[:columns] for row in (Prediction._fields, *rows))

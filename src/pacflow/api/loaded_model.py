"""A model as Python's callers hold it."""

import io
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import tifffile
from PIL import Image, ImageOps

from pacflow.api import models, prediction
from pacflow.api.files import images_for
from pacflow.api.progress_bar import progress_bar, watched
from pacflow.data.listing import Listed
from pacflow.errors import UserError
from pacflow.registry.lookup import find_model, registered_version
from pacflow.store.home import open_store, store_or_scratch

if TYPE_CHECKING:
    from pacflow.standalone.serving import ServedModel

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]
Picture = Image.Image | np.ndarray | bytes
_FEW = 16  # files. They go through the network that is kept loaded, which is quicker than opening the feature cache.


class Model:
    """One version, which stays the same if another is promoted."""

    def __init__(self, reference: str) -> None:
        self._stored, version = find_model(reference), registered_version(reference)
        self.uri: str = version.uri if version else reference
        self.classes: list[str] = self._stored.spec.classes

    def __repr__(self) -> str:
        return f"<pacflow.Model {self.uri}, {len(self.classes)} classes>"

    def predict(
        self, images: Locations | Picture | Sequence[Location | Picture], min_confidence: float = 0
    ) -> pd.DataFrame:
        """A row for each image, in order, with path, label, confidence and error. A folder gives a row for each of
        its images. An array is [H, W] or [H, W, 3], or a batch [N, H, W, 3]."""
        is_one = isinstance(images, str | os.PathLike | bytes | Image.Image) or getattr(images, "ndim", 4) < 4
        items: list[Any] = [images] if is_one else list(images)  # type: ignore[arg-type]
        is_path = [isinstance(item, str | os.PathLike) for item in items]
        listed = [
            images_for([os.fspath(item)], "-", self.uri) if own else []
            for item, own in zip(items, is_path, strict=True)
        ]
        from_files = iter(self._predict_files([file for some in listed for file in some]))
        from_memory = iter(self._predict_pictures([item for item, own in zip(items, is_path, strict=True) if not own]))
        rows = [row for some in listed for row in ([next(from_files) for _ in some] or [next(from_memory)])]
        rows = [
            (path, label if sure and sure >= min_confidence else None, sure, error or None)
            for path, label, sure, error in rows
        ]
        return pd.DataFrame(rows, columns=["path", "label", "confidence", "error"]).astype({"confidence": float})

    def embed(self, images: Locations) -> pd.DataFrame:
        """The columns are path, sha256, features and error."""
        listed = images_for(each_location(images), "-", self.uri)
        return watched(lambda progress: prediction.embed(self.uri, listed, progress)).to_pandas()

    def export(
        self, folder: Location, format: models.Format = "safetensors", int8: bool = False, images: Locations = ()
    ) -> Path:
        """To a new folder. `images` calibrate `int8`, in place of those of the model's run."""
        return models.export(self.uri, Path(folder), format, int8, each_location(images)).folder

    def _predict_files(self, listed: list[Listed]) -> list[tuple[Any, ...]]:
        from pacflow.models.prediction import predict

        if len(listed) <= _FEW:
            with suppress(OSError):  # the other way gives that file's row its error
                rows = self._predict_pictures([open_store().files.read(file.uri) for file in listed])
                return [(file.uri, *row[1:]) for file, row in zip(listed, rows, strict=True)]
        with store_or_scratch() as store, progress_bar() as progress:
            return [row[:4] for row in predict(store, self._stored, listed, progress)]

    def _predict_pictures(self, pictures: Sequence[Picture]) -> list[tuple[Any, ...]]:
        from pacflow.models.hardware import batches_apart

        if not pictures:
            return []
        served = self._served
        batches = list(batched(pictures, served.batch_size, strict=False))
        with batches_apart(served.device) if len(batches) > 1 else nullcontext(map) as each:
            found = each(lambda batch: served.rows(list(map(_as_file, batch))), batches)
            return [(None, label, confidence, error) for rows in found for label, confidence, _, error in rows]

    @cached_property
    def _served(self) -> ServedModel:
        from pacflow.standalone.serving import ServedModel

        return ServedModel(Path(self._stored.classifier_file.uri).parent)


def each_location(locations: Locations) -> list[str]:
    return (
        [os.fspath(locations)] if isinstance(locations, str | os.PathLike) else [os.fspath(each) for each in locations]
    )


def _as_file(picture: Picture) -> bytes:
    """So that it takes the very path that a file would, its EXIF data and depth included."""
    if isinstance(picture, bytes):
        return picture
    buffer = io.BytesIO()
    if isinstance(picture, Image.Image):
        upright = ImageOps.exif_transpose(picture)
        (upright.convert("RGBA") if upright.has_transparency_data else upright).save(buffer, "TIFF", compression="raw")
    elif isinstance(picture, np.ndarray) and (picture.ndim == 2 or (picture.ndim == 3 and picture.shape[2] in (3, 4))):
        tifffile.imwrite(buffer, picture, photometric="rgb" if picture.ndim == 3 else "minisblack")
    else:
        raise UserError("An image is a path, a file's bytes, a PIL image, or an array of [H, W] or [H, W, 3].")
    return buffer.getvalue()

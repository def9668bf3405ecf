"""What `import pacflow` offers: the commands' work, with Python's own types."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
import tifffile
from PIL import Image, ImageOps
from tqdm.auto import tqdm

from pacflow.api import auditing, evaluation, label_list, labeling, models, prediction, runs, suggestions
from pacflow.api.checking import DataCheck, check_data
from pacflow.api.files import images_for
from pacflow.api.requests import build_request
from pacflow.config.request import SettingsDict, flatten
from pacflow.config.settings import INPUTS
from pacflow.data.listing import Listed
from pacflow.errors import UserError
from pacflow.progress import Progress
from pacflow.registry.lookup import find_model, registered_version
from pacflow.runs.record import Kind, RunRecord
from pacflow.store.files import absolute
from pacflow.store.home import store_or_scratch

if TYPE_CHECKING:
    from pacflow.standalone.serving import ServedModel

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]
Picture = Image.Image | np.ndarray | bytes
Found = TypeVar("Found")
_IN_DATA = (*INPUTS, "shots", "class_map")
_IN_MODEL = ("backbone", "weights")


@dataclass(frozen=True)
class RunResult:
    """The fields of `--json`. With no new data there is only a status and a verdict."""

    status: str
    verdict: str
    folder: str
    metrics: dict[str, float]
    run_id: str | None
    model_uri: str | None
    report: str | None
    served: str | None = None
    champion: bool = False
    gate: dict[str, str] | None = None
    registered: str | None = None
    candidate: str | None = None
    accuracy_on: str | None = None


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
        listed = images_for(_each(images), "-", self.uri)
        return _watched(lambda progress: prediction.embed(self.uri, listed, progress)).to_pandas()

    def export(self, folder: Location, format: models.Format = "safetensors") -> Path:
        return models.export(self.uri, Path(folder), format)

    def _predict_files(self, listed: list[Listed]) -> list[tuple[Any, ...]]:
        from pacflow.models.prediction import predict

        with store_or_scratch() as store, _progress_bar() as progress:
            return [row[:4] for row in predict(store, self._stored, listed, progress)] if listed else []

    def _predict_pictures(self, pictures: list[Picture]) -> list[tuple[Any, ...]]:
        if not pictures:
            return []
        table = self._served.predict({"image": list(map(_as_file, pictures))})
        return [(None, *row) for row in table[["label", "confidence", "error"]].itertuples(index=False)]

    @cached_property
    def _served(self) -> "ServedModel":
        from pacflow.standalone.serving import ServedModel

        return ServedModel(Path(self._stored.classifier_file.uri).parent)


def load(model: Location) -> Model:
    """By a registered name (its champion), a models:/ URI or an exported folder."""
    return Model(os.fspath(model))


def run(config: Location | None = None, *, settings: Mapping[str, Any] | None = None, **options: Any) -> RunResult:
    """Adapt a classifier and register it. `options` are those of the command, such as source, labeled, unlabeled,
    test and name. `settings` is what --set would change, as in {"train.steps": 500}."""
    return _run("run", _request(config, settings, options))


def retrain(name: str, *, settings: Mapping[str, Any] | None = None, **options: Any) -> RunResult:
    """Train again if there is new data. What is left out is as it was for the champion."""
    return _run("retrain", _request(None, settings, options | {"name": name}))


def check(config: Location | None = None, *, settings: Mapping[str, Any] | None = None, **options: Any) -> DataCheck:
    """Read the images that `run` would, and train nothing."""
    return _watched(lambda progress: check_data(_request(config, settings, options), progress))


def evaluate(
    *models: Location | Model,
    test: Locations,
    precision: float = 0.95,
    report: Location | None = None,
    class_map: Mapping[str, str] | None = None,
) -> evaluation.Evaluation:
    """Score models on the same images. The others are compared with the first."""
    if not models:
        raise UserError("Name at least one model.")
    references, page = list(map(_reference, models)), os.fspath(report) if report else None
    return _watched(
        lambda progress: evaluation.evaluate(references, _each(test), precision, page, _pairs(class_map), progress)
    )


def audit(model: Location | Model, labeled: Locations) -> pd.DataFrame:
    """Every labelled image, the likeliest wrong label first."""
    return pd.DataFrame(_watched(lambda progress: auditing.audit(_reference(model), _each(labeled), progress)))


def suggest(model: Location | Model, images: Locations, count: int = 30, holdout: int = 0) -> pd.DataFrame:
    """The images most worth labelling next."""
    listed = images_for(_each(images), "-", reference := _reference(model))
    found = _watched(lambda progress: suggestions.suggest(reference, listed, count, holdout, progress))
    return pd.DataFrame(found, columns=suggestions.Suggestion._fields)


def label(name: str, labels: Locations | Mapping[Any, str] | pd.DataFrame) -> str:
    """Add labels: files of them, labels by path, or a table with the columns path and label."""
    if isinstance(labels, pd.DataFrame):
        if not {"path", "label"} <= set(labels.columns):
            raise UserError("The table needs the columns path and label.")
        labels = dict(labels[["path", "label"]].dropna().itertuples(index=False))
    if not isinstance(labels, Mapping):
        return labeling.add_label_files(name, _each(labels), {})
    listed = [Listed(absolute(os.fspath(path)), 0, "", 0.0, str(text)) for path, text in labels.items() if text != ""]
    return labeling.add_labels(name, listed, "Python")


def withdraw(name: str, images: Locations) -> str:
    """Take back the labels that were added to these images."""
    return labeling.withdraw_labels(name, _each(images), {})


def labels(name: str) -> pd.DataFrame:
    return pd.DataFrame(label_list.list_labels(name), columns=label_list.LabeledImage._fields)


def compare(name: str, last: int = 20) -> pd.DataFrame:
    """A row for each of a name's newest versions."""
    return pd.DataFrame(_watched(lambda progress: models.versions(name, last, progress)).rows)


def _each(locations: Locations) -> list[str]:
    return (
        [os.fspath(locations)] if isinstance(locations, str | os.PathLike) else [os.fspath(each) for each in locations]
    )


def _reference(model: Location | Model) -> str:
    return model.uri if isinstance(model, Model) else os.fspath(model)


def _pairs(class_map: Mapping[str, str] | None) -> list[str]:
    return [f"{old}={new or ''}" for old, new in (class_map or {}).items()]


def _request(config: Location | None, settings: Mapping[str, Any] | None, options: dict[str, Any]) -> SettingsDict:
    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    if isinstance(options.get("class_map"), Mapping):
        options = options | {"class_map": _pairs(options["class_map"])}
    given = {
        f"{'data.' * (key in _IN_DATA)}{'model.' * (key in _IN_MODEL)}{key}": value for key, value in options.items()
    }
    values = {key: plain(value) for key, value in (given | dict(flatten(dict(settings or {})))).items()}
    return build_request(Path(config) if config else None, values, [])


def _run(kind: Kind, request: SettingsDict) -> RunResult:
    with _progress_bar() as progress:

        def watch(record: RunRecord) -> None:
            for step, status in record.statuses().items():
                if status.state == "running":
                    progress(f"{step}: {status.note}" if status.total else step, status.done, status.total)

        return RunResult(**runs.run(kind, request, watch).outcome())


def _watched(work: Callable[[Progress], Found]) -> Found:
    with _progress_bar() as progress:
        return work(progress)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """In a terminal or a notebook, and only for work that takes a while."""
    with tqdm(delay=1, leave=False, disable=not (sys.stderr.isatty() or "ipykernel" in sys.modules)) as bar:

        def show(activity: str, done: int, total: int) -> None:
            bar.total = total or None
            bar.set_description(activity, refresh=False)
            bar.update(done - bar.n)

        yield show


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

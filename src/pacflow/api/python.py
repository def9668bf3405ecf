"""What `import pacflow` offers: the commands' work, with Python's own types."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pacflow.api import auditing, distilling, evaluation, label_list, labeling, models, runs, suggestions
from pacflow.api.checking import DataCheck, check_data
from pacflow.api.files import images_for
from pacflow.api.loaded_model import Location, Locations, Model, each_location
from pacflow.api.progress_bar import progress_bar, watched
from pacflow.api.requests import build_request
from pacflow.config.request import SettingsDict, flatten
from pacflow.config.settings import INPUTS
from pacflow.data.listing import Listed
from pacflow.errors import UserError
from pacflow.runs.record import Kind, RunRecord
from pacflow.store.files import absolute

_KEYS = {name: f"data.{name}" for name in (*INPUTS, "shots", "class_map")}
_KEYS |= {"backbone": "model.backbone", "weights": "model.weights"}
_KEYS |= {"from_model": "start.model", "keep_architecture": "start.keep_architecture"}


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


def load(model: Location) -> Model:
    """By a registered name (its champion), a models:/ URI or an exported folder."""
    return Model(os.fspath(model))


def run(config: Location | None = None, *, settings: Mapping[str, Any] | None = None, **options: Any) -> RunResult:
    """Adapt a classifier and register it. `options` are those of the command, such as source, labeled, unlabeled,
    test, name and from_model. `settings` is what --set would change, as in {"train.steps": 500}."""
    return _run("run", _request(config, settings, options))


def retrain(name: str, *, settings: Mapping[str, Any] | None = None, **options: Any) -> RunResult:
    """Train again if there is new data. What is left out is as it was for the champion."""
    return _run("retrain", _request(None, settings, options | {"name": name}))


def check(config: Location | None = None, *, settings: Mapping[str, Any] | None = None, **options: Any) -> DataCheck:
    """Read the images that `run` would, and train nothing."""
    return watched(lambda progress: check_data(_request(config, settings, options), progress))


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
    return watched(
        lambda progress: evaluation.evaluate(
            references, each_location(test), precision, page, _pairs(class_map), progress
        )
    )


def distill(
    model: Location | Model,
    backbone: str,
    name: str | None = None,
    images: Locations = (),
    weights: Location = "pretrained",
    size: int | None = None,
    steps: int | None = None,
) -> distilling.Distilled:
    """Teach a small network on the target images of the model's run, or on `images`, and register it."""
    options = backbone, name, each_location(images), os.fspath(weights), size, steps
    return watched(lambda progress: distilling.distill(_reference(model), *options, progress))


def audit(model: Location | Model, labeled: Locations) -> pd.DataFrame:
    """Every labelled image, the likeliest wrong label first."""
    return pd.DataFrame(watched(lambda progress: auditing.audit(_reference(model), each_location(labeled), progress)))


def suggest(model: Location | Model, images: Locations, count: int = 30, holdout: int = 0) -> pd.DataFrame:
    """The images most worth labelling next."""
    listed = images_for(each_location(images), "-", reference := _reference(model))
    found = watched(lambda progress: suggestions.suggest(reference, listed, count, holdout, progress))
    return pd.DataFrame(found, columns=suggestions.Suggestion._fields)


def label(name: str, labels: Locations | Mapping[Any, str] | pd.DataFrame) -> str:
    """Add labels: files of them, labels by path, or a table with the columns path and label."""
    if isinstance(labels, pd.DataFrame):
        if not {"path", "label"} <= set(labels.columns):
            raise UserError("The table needs the columns path and label.")
        labels = dict(labels[["path", "label"]].dropna().itertuples(index=False))
    if not isinstance(labels, Mapping):
        return labeling.add_label_files(name, each_location(labels), {})
    listed = [Listed(absolute(os.fspath(path)), 0, "", 0.0, str(text)) for path, text in labels.items() if text != ""]
    return labeling.add_labels(name, listed, "Python")


def withdraw(name: str, images: Locations) -> str:
    """Take back the labels that were added to these images."""
    return labeling.withdraw_labels(name, each_location(images), {})


def labels(name: str) -> pd.DataFrame:
    """A name's labelled target images, with the role and the origin of each."""
    return pd.DataFrame(label_list.list_labels(name), columns=label_list.LabeledImage._fields)


def compare(name: str, last: int = 20) -> pd.DataFrame:
    """A row for each of a name's newest versions."""
    return pd.DataFrame(watched(lambda progress: models.versions(name, last, progress)).rows)


def _reference(model: Location | Model) -> str:
    return model.uri if isinstance(model, Model) else os.fspath(model)


def _pairs(class_map: Mapping[str, str] | None) -> list[str]:
    return [f"{old}={new or ''}" for old, new in (class_map or {}).items()]


def _request(config: Location | None, settings: Mapping[str, Any] | None, options: dict[str, Any]) -> SettingsDict:
    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return _reference(value) if isinstance(value, os.PathLike | Model) else value

    if isinstance(options.get("class_map"), Mapping):
        options = options | {"class_map": _pairs(options["class_map"])}
    given = {_KEYS.get(key, key): value for key, value in options.items()}
    values = {key: plain(value) for key, value in (given | dict(flatten(dict(settings or {})))).items()}
    return build_request(Path(config) if config else None, values, [])


def _run(kind: Kind, request: SettingsDict) -> RunResult:
    with progress_bar() as progress:

        def watch(record: RunRecord) -> None:
            for step, status in record.statuses().items():
                if status.state == "running":
                    progress(f"{step}: {status.note}" if status.total else step, status.done, status.total)

        return RunResult(**runs.run(kind, request, watch).outcome())

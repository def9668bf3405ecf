"""A training job outside the pipeline. It imports nothing above `training/`, so that it runs on a bare GPU machine."""

from typing import Any

from pacflow.config.presets import resolve
from pacflow.config.request import nest, overlay, parse_assignments, validate, with_locations
from pacflow.data.inputs import list_inputs
from pacflow.data.preparation import prepare
from pacflow.models.hardware import choose_device
from pacflow.models.starting import starting_backbone, starting_key
from pacflow.store.files import absolute
from pacflow.store.path import StorePath
from pacflow.training.fitting import Fitting

DEVICE = choose_device(None)


def fitting(store: StorePath, options: dict[str, Any], assignments: list[str]) -> Fitting:
    """The training that `pacflow run` would do with these options."""
    request = with_locations(overlay(nest(options), parse_assignments(assignments)), lambda _, path: absolute(path))
    found = list_inputs(store.files, validate(request).data)
    settings, _ = resolve(request, found.sizes, int(DEVICE.type == "cuda"))
    start = starting_backbone(store, settings, starting_key(store.files, settings))
    return Fitting(store, settings, prepare(store, found, settings)[0], "train", start)

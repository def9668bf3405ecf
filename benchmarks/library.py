"""What the benchmarks that call the library share."""

from typing import Any

from pacflow.app.requests import build_request
from pacflow.config.presets import resolve
from pacflow.config.request import validate
from pacflow.data.preparation import prepare
from pacflow.data.store import Place
from pacflow.data.survey import survey
from pacflow.models.hardware import choose_device
from pacflow.models.origin import starting_key
from pacflow.models.stored import starting_backbone
from pacflow.training.fitting import Fitting

DEVICE = choose_device(None)


def fitting(store: Place, options: dict[str, Any], assignments: list[str]) -> Fitting:
    """The training that `pacflow run` would do with these options."""
    request = build_request(None, options, assignments)
    found = survey(store.files, validate(request).data)
    settings, _ = resolve(request, found.sizes, int(DEVICE.type == "cuda"))
    start = starting_backbone(store, settings, starting_key(store.files, settings))
    return Fitting(store, settings, prepare(store, found, settings)[0], "train", start)

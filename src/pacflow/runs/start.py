"""The model that a run starts from, if the user named one."""

from typing import NamedTuple

from pacflow.config.auto import own_recipe
from pacflow.config.request import SettingsDict, overlay
from pacflow.config.settings import Settings
from pacflow.data.confinement import Confined
from pacflow.errors import UserError
from pacflow.models.stored import StoredModel
from pacflow.registry.lookup import find_model, registered_name, registered_version
from pacflow.store.files import Files, absolute


class Start(NamedTuple):
    reference: str  # to one version, so that retraining starts from the same model when the champion has changed
    model: StoredModel


def find_start(files: Files, asked: Settings) -> Start | None:
    if not (reference := asked.start.model):
        return None
    if not registered_name(reference):
        Confined(files, asked.data.confined_to).require(reference := absolute(reference))
    model, version = find_model(reference), registered_version(reference)
    if asked.start.keep_architecture and not model.spec.is_trainable:
        kind = "a frozen backbone under an adapter" if model.spec.adapter_width else "an ONNX file"
        raise UserError(
            f"{reference} is {kind}, which cannot be trained. Leave out --keep-architecture, or start from a model "
            "that was imported with its PyTorch weights."
        )
    return Start(version.uri if version else reference, model)


def with_own_recipe(request: SettingsDict, start: Start | None, gpus: int, minutes: float | None) -> SettingsDict:
    if not (start and start.model.spec.is_trainable):
        return request
    from pacflow.models.cost import cost_of

    return overlay(own_recipe(cost_of(start.model), gpus, minutes), request)

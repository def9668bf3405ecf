"""Opening the models that earlier steps made."""

from typing import TYPE_CHECKING

from pacflow.models.stored import StoredModel
from pacflow.runs.step import Step
from pacflow.store.home import open_path

if TYPE_CHECKING:
    from pacflow.models.inference import Inference


def open_model(step: Step, uri: str) -> Inference:
    return inference(step, StoredModel.open(step.run.store, open_path(uri)))


def inference(step: Step, model: StoredModel) -> Inference:
    from pacflow.models.hardware import choose_device  # imports torch, which a reused step does without
    from pacflow.models.inference import Inference

    return Inference(step.run.store, model, choose_device(1 if step.run.plan.settings.gpus else 0), step.progress)

"""The work that the pretrain and train steps share."""

from typing import Any, Literal

from pacflow.components.running import Step, keys
from pacflow.config.settings import Settings
from pacflow.data.snapshot import Snapshot
from pacflow.data.store import Place
from pacflow.models.stored import StoredModel, starting_backbone
from pacflow.storage.home import open_place
from pacflow.tracking.live_curve import LiveCurve

VERSION = 1  # raise it when the same settings and data would give other weights


def fit(
    step: Step,
    stage: Literal["pretrain", "train"],
    settings: Settings,
    snapshot: Snapshot,
    ingredients: list[Any],
    pretrained: str = "",
) -> Place:
    store, plan = step.run.store, step.run.plan

    def make(output: Place) -> dict[str, Any]:
        from pacflow.training.fitting import Fitting
        from pacflow.training.loop import Watchers

        start = (
            StoredModel.open(store, open_place(pretrained))
            if pretrained
            else starting_backbone(store, settings, plan.weights_key)
        )
        curve = LiveCurve(plan.tracked, step.name)
        try:
            return Fitting(store, settings, snapshot, stage, start).run(output, Watchers(step.progress, curve))
        finally:
            curve.finish()

    sections = {"seed", "augment", stage} | ({"frozen"} if settings.model.frozen and settings.adapts else set())
    network = settings.model.model_dump(exclude={"weights"})  # the key stands for them, wherever their file lies
    shared = [VERSION, plan.weights_key, network, settings.model_dump(include=sections), keys(pretrained)]
    return step.result(stage, [*shared, *ingredients], make)

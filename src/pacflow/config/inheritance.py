"""What retraining takes over from the champion."""

from pacflow.config.request import SettingsDict, flatten, overlay, without
from pacflow.config.settings import Settings

# Unless the user set them, these are decided afresh: they follow the amount of data, or the hardware.
_FOLLOW_THE_DATA = ("train.steps", "consistency.neighbours", "consistency.alignment")
_HARDWARE = ("gpus", "processes", "nodes")
_RECIPE = (
    *("preset", "method", "pretext", "consistency.perturbation", "minutes", "network.enabled", "start.model"),
    *("model.backbone", "model.weights", "model.frozen", "model.image_size"),
)
_SPLIT = ("data.target", "data.shots", "data.validation_shots", "data.test_share")


def inherited_request(request: SettingsDict, earlier: SettingsDict) -> SettingsDict:
    """All that the user has asked for: the champion's request, overridden by the new one."""
    given = dict(flatten(request))
    if "data.target" in given:
        earlier = without(earlier, "data.labeled", "data.unlabeled")
    elif given.keys() & {"data.labeled", "data.unlabeled"}:
        earlier = without(earlier, *_SPLIT)
    return overlay(without(earlier, *_HARDWARE), request)


def inherited_choices(request: SettingsDict, champion: Settings) -> SettingsDict:
    """What the champion's preset decided, above all the backbone, so that its cached features go on serving."""
    before, now = dict(flatten(champion.model_dump())), dict(flatten(request))
    if any(str(now[key]).lower() != str(before[key]).lower() for key in _RECIPE if key in now):
        return {}
    followed = [f"network.{key}" for key in now if not key.startswith("model.")]
    return without(champion.in_use(), "data", *_FOLLOW_THE_DATA, *_HARDWARE, "finetune.steps", *followed)

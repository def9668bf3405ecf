"""Teaching a small network what a registered model knows."""

import tempfile
from dataclasses import dataclass, replace

from pacflow.api.target_images import target_images
from pacflow.config.auto import Sizes, own_recipe
from pacflow.config.presets import resolve
from pacflow.config.request import SettingsDict, is_location, model_name, overlay
from pacflow.config.settings import Settings
from pacflow.data.folds import for_student
from pacflow.data.shards import Decoding
from pacflow.data.snapshot import Snapshot
from pacflow.errors import UserError
from pacflow.models.starting import gpus_here, starting_backbone, starting_key
from pacflow.models.stored import StoredModel
from pacflow.progress import Progress, silent
from pacflow.registry.lookup import find_model, registered_version
from pacflow.registry.versions import RUN, SNAPSHOT
from pacflow.runs.pairing import require_pairing
from pacflow.runs.record import RunRecord
from pacflow.runs.registering import register_without_run
from pacflow.store.files import absolute
from pacflow.store.home import open_path, open_store

_SIZES = 128, 160  # a student's usual sides: less, and its last layers see a few cells; more, and it is not fast
_RATE = 3  # times that of a network which knows the classes already


@dataclass(frozen=True)
class Distilled:
    model_uri: str
    champion: bool
    teacher: str
    backbone: str
    agreement: float  # with the teacher, on target images that the student never saw
    images: int  # of those
    megabytes: float
    milliseconds: float  # for one image on this CPU, in PyTorch
    teacher_megabytes: float
    teacher_milliseconds: float


def distill(
    reference: str,
    backbone: str,
    name: str | None = None,
    images: list[str] | None = None,
    weights: str = "pretrained",
    size: int | None = None,
    steps: int | None = None,
    progress: Progress = silent,
) -> Distilled:
    teacher, version, store = find_model(reference), registered_version(reference), open_store()
    if not (name or version):
        raise UserError(f"{reference} has no name that the student's could follow. Give --name.")
    require_pairing(store, name := model_name(name or f"{version and version.name}-{backbone.partition('.')[0]}"))
    weights = absolute(weights) if is_location("model.weights", weights) else weights
    size = size or min(max(teacher.spec.backbone.image_size, _SIZES[0]), _SIZES[1])
    run = RunRecord.named(store, version.tags.get(RUN, "none") if version else "none")
    request = _request(run, teacher, {"backbone": backbone, "weights": weights, "image_size": size})
    first = _settings(request, 1)
    first = first.model_copy(update={"model": first.model.model_copy(update={"weights": weights})})
    spec = starting_backbone(store, first, starting_key(store.files, first))
    # Resized as other programs do it, so that its exports need nothing of pacflow's.
    spec = replace(spec, bf16=False, resize={"side": size, "crop_mode": "squash", "interpolation": "bilinear"})
    decodings = [Decoding.of(teacher.spec.backbone), Decoding.of(spec)]
    data = for_student(
        Snapshot(teacher.spec.classes, target_images(store, reference, images or [], decodings, progress))
    )

    from pacflow.models import cost
    from pacflow.models.hardware import choose_device
    from pacflow.models.importing import with_new_head
    from pacflow.models.inference import Inference
    from pacflow.training.fitting import Fitting
    from pacflow.training.loop import Callbacks

    with tempfile.TemporaryDirectory() as scratch:
        start = with_new_head(store, spec, teacher.spec.classes, open_path(scratch) / "start")
        recipe = own_recipe(cost.cost_of(start), first.gpus or 0, None)
        recipe["start"]["learning_rate"] *= _RATE
        settings = _settings(overlay(recipe, request), steps or recipe["start"]["teaching_steps"])
        fitting = Fitting(store, settings, data.taught_on, "train", start, continues=True, teacher=teacher)
        fitting.run(open_path(scratch), Callbacks(progress))
        student = StoredModel.open(store, open_path(scratch))
        new, old = (Inference(store, each, choose_device(settings.gpus), progress) for each in (student, teacher))
        found = {"agreement": new.agreement(old, data.withheld)}
        for prefix, model in ("", student), ("teacher_", teacher):
            found |= {f"{prefix}megabytes": cost.megabytes(model), f"{prefix}milliseconds": cost.milliseconds(model)}
        tags = {"teacher": version.uri if version else reference}
        tags |= {SNAPSHOT: version.tags[SNAPSHOT]} if version and SNAPSHOT in version.tags else {}
        shown = {key: f"{found[key]:.3g}" for key in ("agreement", "megabytes", "milliseconds")}
        made, is_champion = register_without_run(name, student, "distilled", tags | shown, found)
    return Distilled(made.uri, is_champion, tags["teacher"], backbone, images=len(data.withheld), **found)


def _request(run: RunRecord, teacher: StoredModel, model: SettingsDict) -> SettingsDict:
    """With the augmentations that the teacher's run found the classes to survive."""
    data = {"unlabeled": "any", "intensity_range": teacher.spec.backbone.intensity_range or None}
    network: SettingsDict = {"enabled": False, "model": model}
    if run.has_plan() and run.plan.settings.network.enabled:
        network["augment"] = run.plan.settings.network.augment.model_dump()
    return {"data": data, "start": {"model": "the teacher"}, "network": network}


def _settings(request: SettingsDict, steps: int) -> Settings:
    settings, model = resolve(request, Sizes(1, 1, 2), gpus_here())[0], request["network"]["model"]
    return settings.of_own(model["backbone"], model["image_size"], model["image_size"], steps)

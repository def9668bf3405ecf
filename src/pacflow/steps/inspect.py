"""The inspect step."""

from dataclasses import asdict, replace
from typing import Any

from pacflow.config.auto import INVARIANCES, UNMEASURED, network_sizes, scaled_steps, trained_size
from pacflow.config.presets import describe
from pacflow.config.request import flatten, nest, overlay, without
from pacflow.config.settings import Settings
from pacflow.data.packing import ensure_pixels
from pacflow.data.pseudo_labels import candidates_for_pseudo_labels, untaught, with_pseudo_labels
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.data.snapshot import TRAINING_ROLES, Snapshot, sample_entries
from pacflow.errors import RunError
from pacflow.models.starting import starting_backbone
from pacflow.models.stored import StoredModel
from pacflow.runs.budget import steps_within_minutes
from pacflow.runs.candidates import weights_key
from pacflow.runs.inference import inference
from pacflow.runs.record import RunRecord
from pacflow.runs.step import Step, read_result, running
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.store.path import StorePath

_LABELED, _LABELED_PER_CLASS, _MOST_LABELED, _TARGET = 300, 10, 1500, 300
_MORE_LABELS = 1.5  # times as many as when the candidates were last compared
_WORDS = {"flip": "mirroring", "turn": "quarter turns", "color": "recolouring"}


def inspect(run: str, snapshot: str) -> str:
    """Returns the snapshot that the candidates train on."""
    plan = RunRecord(run).plan
    if not (plan.settings.network.enabled or plan.start):
        return snapshot
    with running(run, "inspect") as step:
        if step.run.start:
            snapshot = _ask_own_model(step, step.run.start, snapshot)
        if not plan.settings.network.enabled:
            return snapshot
        data = Snapshot.load(open_path(snapshot))
        try:
            starting_backbone(step.run.store, network := plan.settings.of_network(), weights_key(step.run, network))
        except RunError as error:  # a machine with no internet may have only the frozen backbone
            step.status.notices += [f"The whole network is left out. {error}"]
            decided = {"network.enabled": False} | {
                key: value for name, value in UNMEASURED.items() if (key := f"network.augment.{name}") in plan.undecided
            }
        else:
            decided = _decide(step, data) if plan.undecided else {}
        settings = _with(plan.settings, decided)
        continued = _continued(step.run, data, settings)
        recipe = describe(settings, len(data.of(*TRAINING_ROLES)))
        step.run.save_plan(replace(plan, settings=settings, recipe=recipe, continued=continued))
        plan.tracked.log_settings(dict(flatten(settings.in_use())))
        if settings.network.enabled and continued in ("", "network"):
            _decode(step, data, Decoding.for_run(settings.of_network()))
        survived = [words for name, words in _WORDS.items() if getattr(settings.network.augment, name)]
        step.status.note = f"the classes survive {', '.join(survived) or 'no mirroring, turns or recolouring'}"
        if continued:
            step.status.note = "little has changed, so the champion's candidate goes on"
        elif not settings.network.enabled:
            step.status.state, step.status.note = "skipped", ""
    return snapshot


def _with(settings: Settings, values: dict[str, Any]) -> Settings:
    return type(settings).model_validate(overlay(settings.model_dump(), nest(values)))


def _ask_own_model(step: Step, model: StoredModel, snapshot: str) -> str:
    """For examples of the classes that have no label."""
    data = Snapshot.load(open_path(snapshot))
    _decode(step, data, Decoding.of(model.spec.backbone))
    if not untaught(data):
        return snapshot
    entries = candidates_for_pseudo_labels(data)
    data = with_pseudo_labels(data, entries, inference(step, model).probabilities([entry.image for entry in entries]))
    if lacking := untaught(data):
        step.status.notices = [
            f"{len(lacking):,} of the model's classes have no label, and it finds no image of them, such as "
            f"{lacking[0]!r}. If they do occur, label some, or the new model will seldom name them."
        ]

    def make(place: StorePath) -> dict[str, Any]:
        data.save(place)
        return {}

    return step.result("prepare", [data.classes, data.entries], make).uri


def _decode(step: Step, data: Snapshot, decoding: Decoding) -> None:
    uris = {entry.image: entry.uri for entry in data.entries}
    if lost := uris.keys() - ensure_pixels(step.run.store, decoding, data.entries, step.progress):
        raise RunError(f"{uris[min(lost)]} changed while the run was reading it. Run the same command again.")


def _decide(step: Step, data: Snapshot) -> dict[str, Any]:
    """Kept as a result, since the steps follow from a clock and a repeated command must get the same ones."""
    plan = step.run.plan

    def make(_: StorePath) -> dict[str, Any]:
        found = _measure(step, data)
        values = {
            f"{section}.{name}": found[name] for section in ("augment", "network.augment") for name in INVARIANCES
        }
        # In a grey image, such as an X-ray, brightness is what was measured, so its negative is another picture.
        values["network.augment.recolor"] = plan.settings.network.augment.recolor * found["has_color"]
        values["network.pretext"] = "rotation" if found["rotation_pays"] else "none"
        size = trained_size(plan.settings, found["image_size"], found["in_bf16"])
        values |= dict.fromkeys(("network.model.image_size", "network.model.stored_size"), size)
        values |= scaled_steps(plan.settings, found["image_size"])
        if plan.settings.minutes:
            so_far = _with(plan.settings, {key: values[key] for key in plan.undecided})
            _decode(step, data, Decoding.for_run(so_far.of_network()))
            values |= steps_within_minutes(step, data, so_far)
        return {"measured": found, "decided": {key: values[key] for key in plan.undecided}}

    given = without(plan.settings.in_use(), "name", "data", "gate", "retrain", *plan.undecided)
    result = step.result("inspect", [data.digest(*TRAINING_ROLES), given, plan.settings.data.intensity_range], make)
    return read_result(result.uri)["decided"]


def _measure(step: Step, data: Snapshot) -> dict[str, Any]:
    import torch

    from pacflow.data.views import as_batch
    from pacflow.evaluation.invariance import measure
    from pacflow.models.features import load_backbone
    from pacflow.models.hardware import choose_device

    store, plan = step.run.store, step.run.plan
    network, device = plan.settings.of_network(), choose_device(1 if plan.settings.gpus else 0)
    spec = starting_backbone(store, network, weights_key(step.run, network))
    most = min(_MOST_LABELED, max(_LABELED, _LABELED_PER_CLASS * len(data.classes)))
    with_labels = sample_entries(data.of("source"), most) + sample_entries(data.of("labeled"), most)
    target = sample_entries(data.of("labeled", "unlabeled"), _TARGET)
    shards = pixel_shards(store, Decoding.for_run(plan.settings))
    images, others = (as_batch(shards.take([entry.image for entry in part]), device) for part in (with_labels, target))
    sizes = network_sizes(plan.settings) if "network.model.image_size" in plan.undecided else [spec.image_size]
    backbone = load_backbone(spec, layout.backbone(store, spec.weights_key), device).eval()
    found = measure(backbone, images, torch.tensor(data.numbers(with_labels), device=device), others, sizes)
    return asdict(found) | {"in_bf16": backbone.bf16}


def _continued(run: RunRecord, data: Snapshot, settings: Settings) -> str:
    """The champion's candidate, unless the settings or much of the data have changed since all were last tried."""
    champion = RunRecord.named(run.store, run.plan.champion_run or "none")
    chosen = champion.summary_of("choose")
    if not chosen or not settings.network.enabled or champion.plan.settings.network != settings.network:
        return ""
    if (champion.plan.settings.data.intensity_range or []) != (settings.data.intensity_range or []):
        return ""
    if not layout.is_whole(saved := layout.snapshot(run.store, chosen["compared_on"])):
        return ""
    before = Snapshot.load(saved)
    for roles in ("source",), ("labeled", "unlabeled"):
        old, new = set(before.images(*roles)), set(data.images(*roles))
        if len(old & new) < settings.retrain.reuse_share * max(len(old), len(new)):
            return ""
    labels = {entry[1:3] for entry in data.of("labeled")}
    if before.classes != data.classes or len(labels) > _MORE_LABELS * len(before.of("labeled")):
        return ""
    if chosen["best_adapted"] == "network":
        # It would not forget a label that has been corrected or taken away.
        latest = champion.result_of("prepare")
        is_kept = latest and {entry[1:3] for entry in Snapshot.load(latest).of("labeled")} <= labels
        return "network" if is_kept and champion.result_of("network") and champion.result_of("replica") else ""
    return "adapted"

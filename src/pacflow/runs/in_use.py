"""What in the store the runs of some versions made or used."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pacflow.data.ledger import ModelFolder
from pacflow.data.shards import Decoding, feature_folder, pixel_folder
from pacflow.data.snapshot import Snapshot
from pacflow.models.starting import starting_backbone
from pacflow.registry.versions import RUN, Version
from pacflow.runs.record import RunRecord
from pacflow.standalone.spec import SPEC_FILE, ModelSpec
from pacflow.store import layout
from pacflow.store.path import StorePath

_CACHED_VIEWS = ("plain", "moved", "rotations")


@dataclass
class InUse:
    places: set[str] = field(default_factory=set)
    images: dict[str, set[str]] = field(default_factory=dict)  # by folder of shards


def in_use_by(store: StorePath, versions: Iterable[Version]) -> InUse:
    in_use = InUse()
    for version in versions:
        if (run := RunRecord.named(store, version.tags.get(RUN, "unknown"))).has_plan():
            _add(in_use, run)
    return in_use


def _add(in_use: InUse, run: RunRecord) -> None:
    store, settings = run.store, run.plan.settings
    results = {step: place for step, place in run.results().items() if layout.is_whole(place)}
    if "prepare" not in results:
        return
    if run.plan.start and layout.is_whole(start := layout.start(store, run.plan.start)):
        results["start"] = start
    in_use.places |= {place.uri for place in results.values()}
    for step, key in ("pretrain", "snapshot"), ("net-pretrain", "snapshot"), ("choose", "compared_on"):
        if step in results:
            in_use.places.add(layout.snapshot(store, run.summary_of(step).get(key, "")).uri)
    specs = [ModelSpec.from_json(file.read()).backbone for p in results.values() if (file := p / SPEC_FILE).exists()]
    specs.append(starting_backbone(store, settings, run.plan.weights_key))
    in_use.places |= {layout.backbone(store, spec.weights_key).uri for spec in specs}
    folders = [feature_folder(store, spec, view, settings.augment) for spec in specs for view in _CACHED_VIEWS]
    images = {entry.image for entry in Snapshot.load(results["prepare"]).entries}
    for folder in (*(pixel_folder(store, Decoding.of(spec)) for spec in specs), *folders):
        in_use.images.setdefault(folder.uri, set()).update(images)
    ledger = ModelFolder(store, settings.name).ledger()  # a copy of a labelled image may come when it has gone
    in_use.images.setdefault(layout.thumbnails(store).uri, set()).update(images, ledger.trained, ledger.holdout)

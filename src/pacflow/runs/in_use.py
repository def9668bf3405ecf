"""What in the store the runs of some versions made or used."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pacflow.data.shards import feature_folder, pixel_folder
from pacflow.data.snapshot import Snapshot
from pacflow.models.stored import backbone_file, starting_backbone
from pacflow.registry.versions import RUN, Version
from pacflow.runs.record import RunFolder
from pacflow.runs.step import is_whole, read_result
from pacflow.standalone.spec import SPEC_FILE, ModelSpec
from pacflow.store.path import Place

_CACHED_VIEWS = ("plain", "moved", "turns")


@dataclass
class Needs:
    places: set[str] = field(default_factory=set)
    images: dict[str, set[str]] = field(default_factory=dict)  # by folder of shards


def needs_of(store: Place, versions: Iterable[Version]) -> Needs:
    needs = Needs()
    for version in versions:
        if (run := RunFolder.named(store, version.tags.get(RUN, "unknown"))).has_plan():
            _add(needs, run)
    return needs


def _add(needs: Needs, run: RunFolder) -> None:
    store, settings = run.store, run.plan.settings
    results = {step: store / status.result for step, status in run.statuses().items() if status.result}
    results = {step: place for step, place in results.items() if is_whole(place)}
    if "prepare" not in results:
        return
    needs.places |= {place.uri for place in results.values()}
    for step, key in ("pretrain", "snapshot"), ("net-pretrain", "snapshot"), ("choose", "compared_on"):
        if step in results:
            needs.places.add((store / "results" / "prepare" / read_result(results[step].uri).get(key, "")).uri)
    specs = [ModelSpec.from_json(file.read()).backbone for p in results.values() if (file := p / SPEC_FILE).exists()]
    specs.append(starting_backbone(store, settings, run.plan.weights_key))
    needs.places |= {backbone_file(store, spec.weights_key).uri for spec in specs}
    folders = [feature_folder(store, spec, view, settings.augment) for spec in specs for view in _CACHED_VIEWS]
    images = {entry.image for entry in Snapshot.load(results["prepare"]).entries}
    for folder in (*(pixel_folder(store, spec.stored_size) for spec in specs), *folders):
        needs.images.setdefault(folder.uri, set()).update(images)

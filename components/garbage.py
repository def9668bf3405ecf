"""What in the store no kept version needs. All of it can be made again from the images."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pacflow.components.ending import sweep
from pacflow.components.run_folder import RunFolder
from pacflow.components.running import is_whole, read_result
from pacflow.data.shards import Shards, feature_folder, pixel_folder
from pacflow.data.snapshot import Snapshot
from pacflow.data.store import Place
from pacflow.errors import RunError
from pacflow.models.stored import backbone_file, starting_backbone
from pacflow.registry.champions import earlier_champions
from pacflow.registry.versions import RUN, SNAPSHOT, aliases, all_versions
from pacflow.standalone.spec import SPEC_FILE, ModelSpec
from pacflow.storage.home import home, open_place

_WORTH_KEEPING = 0.75  # a shard with a smaller share of needed images is rewritten
_DOWNLOADS_LAST = 7 * 86_400
# The store may be a folder that also holds other things.
_OUR_NAMES = re.compile(r"[0-9a-f]{32}(\.safetensors)?|\d+px")
_CACHED_VIEWS = ("plain", "strong", "turns")


class StoreBusy(RunError):
    pass


class Item(NamedTuple):
    what: str
    place: Place
    size: int
    thinned: tuple[list[str], set[str]] | None = None  # of a folder of shards: which go, and the images to save


@dataclass
class Garbage:
    kept: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(item.size for item in self.items)


@dataclass
class _Needs:
    places: set[str] = field(default_factory=set)
    images: dict[str, set[str]] = field(default_factory=dict)  # by folder of shards


def find_garbage(store: Place, keep: int, caller: RunFolder | None = None) -> Garbage:
    """Kept are each model's newest versions, those with an alias, and the one that a rollback would restore."""
    if others := [run.id for run in sweep(store) if not caller or run.id != caller.id]:
        raise StoreBusy(f"The run {others[0]} is using the store. Nothing is removed until it ends.")
    garbage, needs, versions = Garbage(), _Needs(), all_versions()
    for name in dict.fromkeys(version.name for version in versions):
        own = [version for version in versions if version.name == name]
        numbers = {*aliases(name).values(), *earlier_champions(name)[-1:], *(version.number for version in own[-keep:])}
        for version in own:
            needs.places.add((store / "results" / "prepare" / version.tags.get(SNAPSHOT, "")).uri)
            if version.number in numbers:
                garbage.kept.append(version.uri)
                _add_needs(needs, RunFolder.named(store, version.tags.get(RUN, "unknown")))

    backbones = (store / "backbones").children()
    for record in (file for file in backbones if file.name.startswith("start-")):  # their hub may be out of reach
        needs.places |= {record.uri, backbone_file(store, record.read_json()["weights_key"]).uri}
    results = [folder for kind in (store / "results").children() for folder in kind.children()]
    for what, places in ("results and checkpoints", results), ("trained backbones", backbones):
        garbage.items += [Item(what, place, place.size()) for place in places if place.uri not in needs.places]
    for what in "pixels", "features":
        found = (_spare_shards(what, folder, needs.images.get(folder.uri)) for folder in (store / what).children())
        garbage.items += filter(None, found)
    for place in open_place(str(home() / "downloads")).children():
        if time.time() - Path(place.uri).stat().st_mtime > _DOWNLOADS_LAST:
            garbage.items.append(Item("downloaded copies", place, place.size()))
    garbage.items = [
        item
        for item in garbage.items
        if _OUR_NAMES.fullmatch(item.place.name) and (item.size or item.thinned)  # some S3 servers list empty folders
    ]
    return garbage


def collect(store: Place, keep: int, caller: RunFolder | None = None, shown: Garbage | None = None) -> Garbage:
    """Removes nothing that was not `shown`, if that is given."""
    with (store / "active").lock():  # a run that starts now waits
        garbage = find_garbage(store, keep, caller)
        garbage.items = [item for item in garbage.items if shown is None or item in shown.items]
        for item in garbage.items:
            if item.thinned:
                Shards(item.place).thin(*item.thinned)
            else:
                (item.place / "result.json").delete()  # first, so that half a result is never taken for a whole
                item.place.remove()
    return garbage


def _add_needs(needs: _Needs, run: RunFolder) -> None:
    if not run.has_plan():
        return
    store, settings = run.store, run.plan.settings
    results = {step: store / status.result for step, status in run.statuses().items() if status.result}
    results = {step: place for step, place in results.items() if is_whole(place)}
    if "prepare" not in results:
        return
    needs.places |= {place.uri for place in results.values()}
    if "pretrain" in results:
        needs.places.add((store / "results" / "prepare" / read_result(results["pretrain"].uri).get("snapshot", "")).uri)
    specs = [ModelSpec.from_json(file.read()).backbone for p in results.values() if (file := p / SPEC_FILE).exists()]
    specs.append(starting_backbone(store, settings, run.plan.weights_key))
    needs.places |= {backbone_file(store, spec.weights_key).uri for spec in specs}
    folders = [feature_folder(store, spec, view, settings.augment) for spec in specs for view in _CACHED_VIEWS]
    images = {entry.image for entry in Snapshot.load(results["prepare"]).entries}
    for folder in (pixel_folder(store, settings.model.stored_size), *folders):
        needs.images.setdefault(folder.uri, set()).update(images)


def _spare_shards(what: str, folder: Place, needed: set[str] | None) -> Item | None:
    if needed is None:
        return Item(what, folder, folder.size())
    shards = Shards(folder)
    live = {shard: needed.intersection(images) for shard, images in shards.contents().items()}
    shares = {shard: len(images) / shards.lengths[shard] for shard, images in live.items()}
    spare = [shard for shard, share in shares.items() if share < _WORTH_KEEPING]
    size = sum(round((1 - shares[shard]) * shards.size(shard)) for shard in spare)
    return Item(what, folder, size, (spare, set().union(*(live[shard] for shard in spare)))) if spare else None

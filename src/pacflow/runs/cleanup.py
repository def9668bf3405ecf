"""What in the store no kept version needs. All of it can be made again from the images."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pacflow.data.label_history import LabelHistory
from pacflow.data.ledger import ModelFolder, model_names
from pacflow.data.shards import Shards
from pacflow.errors import RunError, is_disk_full
from pacflow.registry.champions import earlier_champions
from pacflow.registry.versions import SNAPSHOT, Version, aliases
from pacflow.runs.in_use import InUse, in_use_by
from pacflow.runs.record import RunRecord
from pacflow.runs.transitions import sweep
from pacflow.store import layout
from pacflow.store.files import abandoned_scratch, is_remote
from pacflow.store.home import downloads, home, open_path
from pacflow.store.path import StorePath

_WORTH_KEEPING = 0.75  # a shard with a smaller share of needed images is rewritten
_DOWNLOADS_LAST = 7 * 86_400
# The store may be a folder that also holds other things.
_OUR_NAMES = re.compile(r"[0-9a-f]{32}(\.safetensors)?|\d+px")


class StoreBusy(RunError):
    pass


class Item(NamedTuple):
    what: str
    place: StorePath
    size: int
    thinned: tuple[list[str], set[str]] | None = None  # of a folder of shards: which go, and the images to save

    def remove(self) -> None:
        if self.thinned:
            Shards(self.place).thin(*self.thinned)
        else:
            layout.summary(self.place).delete()  # first, so that half a result is never taken for a whole
            self.place.remove()


def remove(garbage: list[Item]) -> int:
    """Returns the bytes freed."""
    freed = 0
    for item in sorted(garbage, key=lambda item: bool(item.thinned)):  # thinning copies first, and so needs room
        try:
            item.remove()
            freed += item.size
        except OSError as error:
            if not (item.thinned and is_disk_full(error)):
                raise
    return freed


@contextmanager
def store_to_itself(store: StorePath, caller: RunRecord | None = None) -> Iterator[None]:
    with layout.active(store).lock():  # a run that starts now waits
        if others := [run.id for run in sweep(store) if not caller or run.id != caller.id]:
            raise StoreBusy(f"The run {others[0]} is using the store. Nothing is removed until it ends.")
        yield


def kept_versions(versions: list[Version], keep: dict[str, int]) -> list[Version]:
    """So many of each name's newest, those with an alias, and the one that a rollback would restore."""
    kept = []
    for name, count in keep.items():
        own = [version for version in versions if version.name == name]
        numbers = {*aliases(name).values(), *earlier_champions(name)[-1:]}
        kept += [version for version in own if version.number in numbers or version in own[-count:]]
    return kept


def find_garbage(
    store: StorePath, versions: list[Version], kept: list[Version], among: InUse | None = None
) -> list[Item]:
    """With `among`, the rest of the store is left alone. Downloads that have lain unused always go."""
    in_use, backbones = in_use_by(store, kept), layout.backbones(store).children()
    in_use.places |= {layout.snapshot(store, version.tags.get(SNAPSHOT, "")).uri for version in versions}
    for run in [] if among else RunRecord.every(store):
        if run.registration.exists() and (snapshot := run.results().get("prepare")):  # perhaps in an earlier MLflow
            in_use.places.add(snapshot.uri)
    for record in layout.all_starting_weights(store):  # their hub may be out of reach
        in_use.places |= {record.uri, layout.backbone(store, record.read_json()["weights_key"]).uri}

    items: list[Item] = []
    for what, places in ("results and checkpoints", layout.all_results(store)), ("trained backbones", backbones):
        spare = (place for place in places if place.uri not in in_use.places)
        items += [Item(what, place, place.size()) for place in spare if not among or place.uri in among.places]
    for what, folders in ("pixels", layout.pixels(store)), ("features", layout.features(store)):
        items += filter(None, (_spare_shards(what, folder, in_use, among) for folder in folders.children()))
    for place in open_path(str(downloads())).children():
        if time.time() - Path(place.uri).stat().st_mtime > _DOWNLOADS_LAST:
            items.append(Item("downloaded copies", place, place.size()))
    # Some S3 servers list empty folders.
    items = [item for item in items if _OUR_NAMES.fullmatch(item.place.name) and (item.size or item.thinned)]
    return items + ([] if among else _withdrawn_images(store)) + _unfinished_files(store)


def _withdrawn_images(store: StorePath) -> list[Item]:
    histories = (LabelHistory(ModelFolder(store, name)) for name in model_names(store))
    copies = (copy for history in histories for copy in history.spare_copies() if copy.exists())
    return [Item("images whose labels were withdrawn", copy, copy.size()) for copy in copies]


def _unfinished_files(store: StorePath) -> list[Item]:
    folders = {home() / "mlflow", home() / "running", downloads(), *([] if is_remote(store.uri) else [Path(store.uri)])}
    places = sorted({str(path) for folder in folders for path in abandoned_scratch(folder)})
    return [Item("unfinished files", place, place.size()) for place in map(open_path, places)]


def _spare_shards(what: str, folder: StorePath, in_use: InUse, among: InUse | None) -> Item | None:
    if folder.uri not in (among or in_use).images:
        return None if among else Item(what, folder, folder.size())
    shards, needed = Shards(folder), in_use.images.get(folder.uri, set())
    live = {
        shard: needed.intersection(images)
        for shard, images in shards.contents().items()
        if not among or not among.images[folder.uri].isdisjoint(images)
    }
    shares = {shard: len(images) / shards.lengths[shard] for shard, images in live.items()}
    spare = [shard for shard, share in shares.items() if share < _WORTH_KEEPING]
    size = sum(round((1 - shares[shard]) * shards.size(shard)) for shard in spare)
    return Item(what, folder, size, (spare, set().union(*(live[shard] for shard in spare)))) if spare else None

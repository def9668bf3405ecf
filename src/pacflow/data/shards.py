"""One array per image, in append-only shards: decoded pixels and frozen features are both kept this way."""

import io
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pacflow.config.settings import AugmentSettings, Settings
from pacflow.errors import RunError
from pacflow.standalone.spec import BackboneSpec
from pacflow.store import layout
from pacflow.store.path import StorePath, content_key

FORMAT = 1


class ShardRemoved(RunError):
    """By a clean-up, which waits for runs but not for commands such as `predict`."""


class Shards:
    """A shard is `NAME.npy` and, written after it so that it is whole when found, `NAME.json` with its images.

    The array is followed by its CRC-32, which NumPy does not read.
    """

    def __init__(self, place: StorePath) -> None:
        self._place = place / f"v{FORMAT}"
        self._rows: dict[str, tuple[str, int]] = {}
        self._paths: dict[str, Path] = {}
        self.lengths: dict[str, int] = {}
        indexes = [file for file in self._place.walk() if file.name.endswith(".json")]
        with ThreadPoolExecutor(16) as pool:
            for index, images in zip(indexes, pool.map(_read_index, indexes), strict=True):
                if images:
                    self._index(index.name.removesuffix(".json"), images)

    def __contains__(self, image: str) -> bool:
        return image in self._rows

    def missing(self, images: Iterable[str]) -> list[str]:
        return [image for image in dict.fromkeys(images) if image not in self._rows]

    def append(self, images: Sequence[str], arrays: Sequence[np.ndarray]) -> None:
        shard = content_key(list(images))
        # Stacking the arrays and saving the stack would copy them three times, which costs as much as decoding.
        header, about = io.BytesIO(), np.lib.format.header_data_from_array_1_0(arrays[0])
        np.lib.format.write_array_header_1_0(header, about | {"shape": (len(arrays), *about["shape"])})
        check = reduce(lambda so_far, array: zlib.crc32(array.data, so_far), arrays, 0).to_bytes(4)
        (self._place / f"{shard}.npy").write(header.getvalue(), *(array.data for array in arrays), check)
        (self._place / f"{shard}.json").write_json(list(images))
        self._index(shard, images)

    def take(self, images: Sequence[str]) -> np.ndarray:
        """The arrays of these images, stacked in this order."""
        wanted: dict[str, list[tuple[int, int]]] = {}
        for position, image in enumerate(images):
            shard, row = self._rows[image]
            wanted.setdefault(shard, []).append((position, row))
        taken = np.empty(0)
        for shard, pairs in wanted.items():
            positions, rows = zip(*pairs, strict=True)
            arrays = self._open(shard)  # mapped only for this read, so memory does not grow with the data
            if not taken.size:
                taken = np.empty((len(images), *arrays.shape[1:]), arrays.dtype)
            taken[list(positions)] = arrays[list(rows)]
        return taken

    def in_stored_order(self, images: Iterable[str]) -> list[str]:
        return sorted(images, key=self._rows.__getitem__)

    def contents(self) -> dict[str, list[str]]:
        """Each shard's images, by its name, less those that an earlier shard has too."""
        found: dict[str, list[str]] = {shard: [] for shard in self.lengths}
        for image, (shard, _) in self._rows.items():
            found[shard].append(image)
        return found

    def size(self, shard: str) -> int:
        return (self._place / f"{shard}.npy").size()

    def thin(self, shards: list[str], saved: set[str]) -> None:
        """Remove these shards, after copying some of their images to new ones."""
        images, most = self.in_stored_order(saved), max(self.lengths.values())
        parts = [images[start : start + most] for start in range(0, len(images), most)]
        for part in parts:
            self.append(part, list(self.take(part)))
        for shard in set(shards) - set(map(content_key, parts)):
            for suffix in "json", "npy":
                (self._place / f"{shard}.{suffix}").delete()

    def _open(self, shard: str) -> np.ndarray:
        file = self._place / f"{shard}.npy"
        try:
            if shard not in self._paths:
                self._paths[shard] = _verified(file.fetch())
            return np.load(self._paths[shard], mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError, FileNotFoundError) as error:
            if not (self._place / f"{shard}.json").exists():
                raise ShardRemoved("The store was cleaned up meanwhile. Run the same command again.") from error
            raise _damaged(file) from error

    def _index(self, shard: str, images: Sequence[str]) -> None:
        self.lengths[shard] = len(images)
        for row, image in enumerate(images):
            self._rows.setdefault(image, (shard, row))


def _read_index(file: StorePath) -> list[str]:
    try:
        return file.read_json()
    except FileNotFoundError:  # removed since it was listed
        return []
    except ValueError as error:
        raise _damaged(file) from error


def _verified(path: Path) -> Path:
    arrays = np.load(path, mmap_mode="r", allow_pickle=False)
    with path.open("rb") as file:
        file.seek(arrays.offset + arrays.nbytes)
        if not zlib.crc32(arrays.data).to_bytes(4).startswith(file.read()):
            raise ValueError("its checksum is wrong")
    return path


def _damaged(file: StorePath) -> RunError:
    shard = file.name.partition(".")[0]
    return RunError(f"The shard {file.uri} is damaged or missing. Delete {shard}.npy and {shard}.json, then run again.")


class Decoding(NamedTuple):
    """All that decides an image's pixels."""

    side: int
    intensity_range: Sequence[float] | None = ()
    resize: dict[str, Any] | None = None

    @classmethod
    def of(cls, spec: BackboneSpec) -> Self:
        return cls(spec.stored_size, spec.intensity_range, spec.resize)

    @classmethod
    def for_run(cls, settings: Settings) -> Self:
        return cls(settings.model.stored_size, settings.data.intensity_range or ())

    def range_in(self, domain: str) -> Sequence[float] | None:
        return self.intensity_range and self.intensity_range[-2 if domain == "source" else 0 :][:2]


def pixel_shards(store: StorePath, decoding: Decoding) -> Shards:
    return Shards(pixel_folder(store, decoding))


def pixel_folder(store: StorePath, decoding: Decoding) -> StorePath:
    return layout.pixels(store) / (content_key(*decoding) if any(decoding[1:]) else f"{decoding.side}px")


def feature_folder(store: StorePath, spec: BackboneSpec, view: str, augment: AugmentSettings) -> StorePath:
    # What format 1 lacked is left out at its default, so that features cached then are still found.
    backbone = {
        each.name: value for each in fields(spec) if (value := getattr(spec, each.name)) not in (each.default, [])
    }
    return layout.features(store) / content_key(backbone, view, None if view == "plain" else augment.model_dump())

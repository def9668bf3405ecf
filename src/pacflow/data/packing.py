"""Reading and decoding each image once, in parallel."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pacflow.data.listing import Listed
from pacflow.data.shards import Shards, pixel_shards
from pacflow.progress import Progress, silent
from pacflow.standalone.decode import DecodeError, decode
from pacflow.store import layout
from pacflow.store.files import Files, is_remote
from pacflow.store.path import StorePath

_SHARD_BYTES = 24 * 2**20  # small enough that the allocator reuses its memory from shard to shard
_VISIBLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CORES = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or _VISIBLE)  # a pod's share is set there


class Read(NamedTuple):
    file: Listed
    image: str = ""  # the hash of the file's bytes, by which an image is known everywhere
    pixels: np.ndarray | None = None
    error: str | None = None


@dataclass
class Packed:
    images: dict[str, str] = field(default_factory=dict)  # by URI
    errors: dict[str, str] = field(default_factory=dict)  # by URI
    decoded: int = 0


def read_images(
    files: Files, listed: Sequence[Listed], side: int, is_known: Callable[[str], bool]
) -> Iterator[list[Read]]:
    """The files in order, a shard's worth at a time. Images that are already known are hashed but not decoded."""
    decoders = threading.Semaphore(CORES)  # many downloads at once, but not many full-size images in memory

    def read(file: Listed) -> Read:
        try:
            content = files.read(file.uri)
            image = hashlib.sha256(content).hexdigest()
            if is_known(image):
                return Read(file, image)
            with decoders:
                return Read(file, image, decode(content, side))
        except DecodeError as error:
            return Read(file, error=str(error))
        except OSError as error:
            return Read(file, error=error.strerror or str(error))

    count = min(4096, max(1, _SHARD_BYTES // (3 * side**2)))
    with ThreadPoolExecutor(max(CORES, 16) if any(is_remote(file.uri) for file in listed) else CORES) as pool:
        ahead = pool.map(read, listed[:count])
        for start in range(count, len(listed) + count, count):
            reads, ahead = list(ahead), pool.map(read, listed[start : start + count])  # read on while these are used
            yield reads


def ensure_pixels(store: StorePath, side: int, uris: dict[str, str], progress: Progress = silent) -> set[str]:
    """Decode those of these images, given with their URIs, that the store lacks at this size. Returns all it has."""
    shards = pixel_shards(store, side)
    lacking = [Listed(uris[image], 0, "", 0.0, None) for image in shards.missing(uris)]
    done = 0
    for reads in read_images(store.files, lacking, side, shards.__contains__):
        _append_new(shards, reads)
        progress(f"reading at {side} px", done := done + len(reads), len(lacking))
    return {image for image in uris if image in shards}


def _append_new(shards: Shards, reads: list[Read]) -> int:
    if new := {read.image: read.pixels for read in reads if read.pixels is not None and read.image not in shards}:
        shards.append(list(new), list(new.values()))
    return len(new)


def pack(
    store: StorePath, shards: Shards, location: str, listed: Sequence[Listed], side: int, progress: Progress = silent
) -> Packed:
    """Put a location's images in the shards. Its index of sizes and stamps spares rereading unchanged files."""
    index_file = layout.listing(store, location)
    index = index_file.read_json_or({})
    packed, unread = Packed(), {}
    for file in listed:
        size, stamp, image = index.get(file.uri, (None, None, None))
        if (size, stamp) == (file.size, file.stamp) and image in shards:
            packed.images[file.uri] = image
        else:
            unread[file.uri] = file

    done = 0
    for reads in read_images(store.files, list(unread.values()), side, shards.__contains__):
        packed.decoded += _append_new(shards, reads)
        packed.images.update({read.file.uri: read.image for read in reads if not read.error})
        packed.errors.update({read.file.uri: read.error for read in reads if read.error})
        done += len(reads)
        progress(f"reading {location.rpartition('/')[2]}", done, len(unread))
    if unread:
        readable = [file for file in listed if file.uri in packed.images]
        index_file.write_json({file.uri: (file.size, file.stamp, packed.images[file.uri]) for file in readable})
    return packed

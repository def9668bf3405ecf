"""Reading and decoding each image once, in parallel."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from pacflow.data.listing import Listed
from pacflow.data.shards import Decoding, Shards, pixel_shards
from pacflow.data.snapshot import Entry, image_hash
from pacflow.progress import Progress, silent
from pacflow.standalone.decode import DecodeError, decode, deep_levels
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
    levels: tuple[float, float] | None = None  # of an image of over 8 bits


@dataclass
class Packed:
    images: dict[str, str] = field(default_factory=dict)  # by URI
    errors: dict[str, str] = field(default_factory=dict)  # by URI
    levels: dict[str, Sequence[float]] = field(default_factory=dict)  # by URI
    decoded: int = 0


def read_images(
    files: Files,
    listed: Sequence[Listed],
    decoding: Decoding,
    is_known: Callable[[str], bool],
    domain: str = "target",
    measure: bool = False,
) -> Iterator[list[Read]]:
    """The files in order, a shard's worth at a time. Images that are already known are hashed but not decoded."""
    decoders = threading.Semaphore(CORES)  # many downloads at once, but not many full-size images in memory

    def read(file: Listed) -> Read:
        levels = None
        try:
            content = files.read(file.uri)
            image = image_hash(content)
            with decoders:
                levels = deep_levels(content) if measure else None
                if is_known(image) or (levels and not decoding.intensity_range):
                    return Read(file, image, levels=levels)
                return Read(
                    file,
                    image,
                    decode(content, decoding.side, decoding.range_in(domain), decoding.resize),
                    levels=levels,
                )
        except DecodeError as error:
            return Read(file, error=str(error), levels=levels)
        except OSError as error:
            return Read(file, error=error.strerror or str(error))

    count = min(4096, max(1, _SHARD_BYTES // (3 * decoding.side**2)))
    threads = max(CORES, 16) if any(is_remote(file.uri) for file in listed) else CORES
    with ThreadPoolExecutor(threads) as pool:

        def begin(part: Sequence[Listed]) -> Iterator[list[Read]]:
            each = max(1, len(part) // (8 * threads))  # handing over single small files takes a tenth of their time
            return pool.map(lambda at: list(map(read, part[at : at + each])), range(0, len(part), each))

        ahead = begin(listed[:count])
        for start in range(count, len(listed) + count, count):
            current, ahead = ahead, begin(listed[start : start + count])  # read on while these are used
            yield list(chain.from_iterable(current))


def ensure_pixels(
    store: StorePath, decoding: Decoding, entries: Sequence[Entry], progress: Progress = silent
) -> set[str]:
    """Decode those of these images that the store lacks. Returns all it has."""
    shards = pixel_shards(store, decoding)
    for domain in "source", "target":
        uris = {entry.image: entry.uri for entry in entries if entry.domain == domain}
        # In the files' order, since an archive is slow to read at random.
        lacking, done = sorted(Listed(uris[image], 0, "", 0.0, None) for image in shards.missing(uris)), 0
        for reads in read_images(store.files, lacking, decoding, shards.__contains__, domain):
            _append_new(shards, reads)
            progress(f"reading at {decoding.side} px", done := done + len(reads), len(lacking))
    return {entry.image for entry in entries if entry.image in shards}


def _append_new(shards: Shards, reads: list[Read]) -> int:
    if new := {read.image: read.pixels for read in reads if read.pixels is not None and read.image not in shards}:
        shards.append(list(new), list(new.values()))
    return len(new)


def pack(
    store: StorePath,
    decoding: Decoding,
    location: str,
    listed: Sequence[Listed],
    domain: str = "target",
    progress: Progress = silent,
) -> Packed:
    """Put a location's images in the shards. Its index of sizes and stamps spares rereading unchanged files.

    Until there is an intensity range, images of over 8 bits are only measured.
    """
    shards, index_file = pixel_shards(store, decoding), layout.listing(store, location)
    index = index_file.read_json_or({})
    packed, unread = Packed(), {}

    def note(uri: str, image: str, levels: Sequence[float] | None) -> None:
        packed.images[uri] = image
        if levels:
            packed.levels[uri] = levels

    for file in listed:
        size, stamp, image, levels = index.get(file.uri, (None, None, "", None))
        if (size, stamp) == (file.size, file.stamp) and (image in shards or (levels and not decoding.intensity_range)):
            note(file.uri, image, levels)
        else:
            unread[file.uri] = file

    done = 0
    for reads in read_images(store.files, list(unread.values()), decoding, shards.__contains__, domain, measure=True):
        packed.decoded += _append_new(shards, reads)
        for read in reads:
            note(read.file.uri, read.image, read.levels)
            if read.error:
                packed.errors[read.file.uri] = read.error
                del packed.images[read.file.uri]
        done += len(reads)
        progress(f"reading {location.rpartition('/')[2]}", done, len(unread))
    if unread:
        known = [(file, packed.images[file.uri]) for file in listed if file.uri in packed.images]
        index_file.write_json({f.uri: (f.size, f.stamp, image, packed.levels.get(f.uri)) for f, image in known})
    return packed

"""Batches for the loop. Each is a function of the seed and the step, so a resumed run sees the same ones."""

import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pacflow.data.snapshot import Role, Snapshot
from pacflow.data.views import DRAWS, View, to_device
from pacflow.methods.objective import Batch, Stream, StreamBatch
from pacflow.training import process_group


class Pool(NamedTuple):
    images: np.ndarray  # of hashes
    labels: np.ndarray


class ViewRequest(NamedTuple):
    """Some of a stream's images, in one view."""

    stream: Stream
    images: np.ndarray
    view: View
    draws: np.ndarray  # [images, DRAWS]


@lru_cache(maxsize=32)
def _shuffled(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def rows_at(step: int, size: int, count: int, *seed: int) -> np.ndarray:
    """The step's stretch of an endless series of shuffles of `count` images."""
    epoch, offset = divmod(step * size, count)
    rows = _shuffled(count, *seed, epoch)[offset : offset + size]
    return np.concatenate([rows, _shuffled(count, *seed, epoch + 1)[: size - len(rows)]]) if len(rows) < size else rows


class BatchSource:
    """Chooses the images. A subclass turns them into the network's inputs."""

    sweep_size = 32

    def __init__(self, snapshot: Snapshot, seed: int, device: torch.device) -> None:
        self.snapshot, self.seed, self.device = snapshot.without_answers(), seed, device
        self._pools: dict[tuple, Pool] = {}

    def inputs(self, requests: list[ViewRequest]) -> list[Tensor]:
        raise NotImplementedError

    def limit(self, views: tuple[View, ...]) -> int | None:
        """How many of a stream's images can be shown in these views."""
        return None

    def pool(self, stream: Stream) -> Pool:
        key = stream.roles, self.limit(stream.views)
        if key not in self._pools:
            # In order of hash, which is random, and the same whichever of a stream's roles an image has.
            entries = sorted(self.snapshot.of(*stream.roles), key=lambda entry: entry.image)[: key[1]]
            labels = np.array(self.snapshot.numbers(entries), dtype=np.int64)
            self._pools[key] = Pool(np.array([entry.image for entry in entries], dtype=object), labels)
        return self._pools[key]

    def batch(self, streams: dict[str, Stream], step: int) -> Batch:
        chosen, requests = {}, []
        for name, stream in streams.items():
            pool, seed = self.pool(stream), (self.seed, zlib.crc32(name.encode()))
            if total := min(stream.size, len(pool.images)):
                own = process_group.share(total)
                rows = rows_at(step, total, len(pool.images), *seed, 0)[own]
                draws = np.random.default_rng((*seed, 1, step)).random((len(stream.views), total, DRAWS))[:, own]
                requests += [
                    ViewRequest(stream, pool.images[rows], *view) for view in zip(stream.views, draws, strict=True)
                ]
                chosen[name] = to_device(pool.labels[rows], self.device), to_device(rows, self.device), total
        inputs = iter(self.inputs(requests))
        return {name: StreamBatch([next(inputs) for _ in streams[name].views], *rest) for name, rest in chosen.items()}

    def sweep(self, role: Role) -> tuple[Iterator[Tensor], Tensor]:
        """All of a role's images in the plain view, in batches, and their labels."""
        stream = Stream((role,), self.sweep_size, ("plain",))
        pool, no_draws = self.pool(stream), np.empty((0, DRAWS))
        parts = (pool.images[start : start + stream.size] for start in range(0, len(pool.images), stream.size))
        batches = (self.inputs([ViewRequest(stream, images, "plain", no_draws)])[0] for images in parts)
        return batches, to_device(pool.labels, self.device)

"""Images that belong together: resized or re-saved copies, frames of one video, and those of one named group."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from pacflow.data.shards import Shards
from pacflow.store import layout
from pacflow.store.path import StorePath

Groups = dict[str, str]  # for each image that is not alone, the least hash of those that it belongs with
_SIDE = 12
# Near is relative, since on a production line every picture looks like every other: a pair's distance is divided by
# that from each to the nearest quarter of all images. Copies come to about 0.05, and frames that moved 2% to 0.15.
_NEAR, _QUANTILE, _SAMPLE = 0.25, 0.25, 256
_LARGEST_SHARE, _LARGE = 0.3, 20  # a chain of so many is a crowd of similar scenes, and no video
_BLOCK, _TREES = 2048, 6
_CHUNK = 256


def find_groups(store: StorePath, pixels: Shards, images: Iterable[str], named: Iterable[Sequence[str]]) -> Groups:
    """`images` are compared if the store has or once had their pixels. Each of `named` belongs together anyway."""
    small, images = Shards(layout.thumbnails(store)), sorted(set(images))
    lacking = [image for image in small.missing(images) if image in pixels]
    if lacking:
        lacking = pixels.in_stored_order(lacking)
        parts = (pixels.take(lacking[start : start + _CHUNK]) for start in range(0, len(lacking), _CHUNK))
        small.append(lacking, [_shrunk(row) for part in parts for row in part])
    images = [image for image in images if image in small]
    labels = near_duplicates(small.take(images)) if len(images) > 1 else []
    leaders: dict[int, str] = {}
    pairs = [(leaders.setdefault(label, image), image) for label, image in zip(labels, images, strict=False)]
    return _joined(pairs + [(members[0], image) for members in named for image in members])


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX))


def _joined(pairs: list[tuple[str, str]]) -> Groups:
    pairs = [pair for pair in pairs if pair[0] != pair[1]]
    if not pairs:
        return {}
    names, numbers = np.unique(pairs, return_inverse=True)
    labels = _components(len(names), numbers.reshape(-1, 2))
    least = names[np.unique(labels, return_index=True)[1]]
    return dict(zip(names.tolist(), least[labels].tolist(), strict=True))


def _components(count: int, pairs: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (count, count)), directed=False)[1]


def near_duplicates(thumbnails: np.ndarray) -> list[int]:
    """A number for each of uint8 [N, S, S, 3], which near-duplicates share."""
    points, draws = thumbnails.reshape(len(thumbnails), -1).astype(np.float32), np.random.default_rng(0)
    points -= points.mean(axis=1, keepdims=True)  # exposure changes from frame to frame
    count, sample = len(points), points[draws.permutation(len(points))[:_SAMPLE]]
    rank = min(len(sample) - 1, 1 + int(_QUANTILE * len(sample)))
    usual = np.concatenate(
        [np.partition(_squared(part, sample), rank)[:, rank] for part in np.array_split(points, 1 + count // _BLOCK)]
    )
    found = [
        _close_pairs(points, usual, rows)
        for _ in range(_TREES if count > _BLOCK else 1)
        for rows in _blocks(points, np.arange(count), draws)
    ]
    pairs, ratios = (np.concatenate(parts) for parts in zip(*found, strict=True))
    for limit in _NEAR / 2.0 ** np.arange(1, 5):
        labels = _components(count, pairs)
        is_crowd = (np.bincount(labels) > max(_LARGE, _LARGEST_SHARE * count))[labels]
        kept = ~is_crowd[pairs[:, 0]] | (ratios < limit)
        pairs, ratios = pairs[kept], ratios[kept]
    return _components(count, pairs).tolist()


def _squared(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return ((these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T).clip(min=0)


def _blocks(points: np.ndarray, rows: np.ndarray, draws: np.random.Generator) -> Iterator[np.ndarray]:
    """The leaves of a random projection tree, which seldom parts two near points, so the time stays near linear."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    one, other = points[draws.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(points[rows] @ (one - other), kind="stable")], 2):
        yield from _blocks(points, half, draws)


def _close_pairs(points: np.ndarray, usual: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Enough of them to join the same images: a minimum spanning tree, where all pairs could be millions."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    squared, own = _squared(points[rows], points[rows]), usual[rows]
    one, other = np.nonzero(np.triu(squared < _NEAR**2 * np.minimum.outer(own, own), 1))
    ratios = np.sqrt(squared[one, other] / np.minimum(own[one], own[other]))
    tree = minimum_spanning_tree(coo_array((1 + ratios, (one, other)), squared.shape)).tocoo()  # 0 would be no edge
    return np.stack([rows[tree.row], rows[tree.col]], axis=1), tree.data - 1

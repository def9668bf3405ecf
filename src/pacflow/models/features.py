"""A fixed backbone's features, computed once per image and view, and shared by every step and by `predict`."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from pacflow.config.settings import AugmentSettings
from pacflow.data.shards import Decoding, Shards, feature_folder, pixel_shards
from pacflow.data.views import DRAWS, View, as_batch, make_view
from pacflow.models.hardware import batches_apart, half_precision, mixed_precision
from pacflow.progress import Progress, silent
from pacflow.standalone.acceleration import for_prediction
from pacflow.standalone.backbone import Backbone
from pacflow.standalone.spec import BackboneSpec
from pacflow.store.path import StorePath

Pixels = Callable[[Sequence[str]], np.ndarray]
_SHARD_IMAGES = 512
_PLAIN = AugmentSettings()


class FeatureCache:
    def __init__(
        self,
        store: StorePath,
        spec: BackboneSpec,
        weights: StorePath,
        device: torch.device,
        progress: Progress = silent,
    ) -> None:
        self.spec, self.device = spec, device
        self._store, self._weights, self._progress = store, weights, progress
        self._shards: dict[str, Shards] = {}

    def shards(self, view: View = "plain", augment: AugmentSettings = _PLAIN) -> Shards:
        folder = feature_folder(self._store, self.spec, view, augment)
        if folder.name not in self._shards:
            self._shards[folder.name] = Shards(folder)
        return self._shards[folder.name]

    def features(
        self,
        images: Sequence[str],
        view: View = "plain",
        augment: AugmentSettings = _PLAIN,
        pixels: Pixels | None = None,
    ) -> Tensor:
        """[N, width], or [N, 4, width] for `rotations`. Pixels come from the store unless a source of them is given."""
        if not images:
            return torch.empty(0, self.spec.width)
        shards = self.shards(view, augment)
        missing = shards.missing(images)
        if not missing:
            return torch.from_numpy(shards.take(images))
        pixels = pixels or pixel_shards(self._store, Decoding.of(self.spec)).take  # as they are now: more may have come
        # On a CPU, small batches keep the activations in its caches.
        size = 128 if self.device.type == "cuda" else max(1, min(256, 4 * 224**2 // self.spec.image_size**2))
        activity, done = "looking at images" if view == "plain" else f"looking at {view} views", 0
        compute = partial(self._compute, self._backbone, pixels, view, augment)
        with batches_apart(self.device) as each:
            for shard in _in_parts(missing, _SHARD_IMAGES):
                computed = []
                for found in each(compute, _in_parts(shard, size)):
                    computed.append(found)
                    self._progress(activity, done := done + len(found), len(missing))
                shards.append(shard, list(torch.cat(computed).cpu().numpy()))
        return torch.from_numpy(shards.take(images))

    @torch.inference_mode()
    def _compute(
        self, backbone: Backbone, pixels: Pixels, view: View, augment: AugmentSettings, images: Sequence[str]
    ) -> Tensor:
        # An image's own hash seeds its view, so a cached view is the same whoever asks for it.
        draws = np.stack([np.random.default_rng(int(image, 16)).random(DRAWS) for image in images])
        views = make_view(as_batch(pixels(images), self.device), view, draws, self.spec.image_size, augment)
        with mixed_precision(self.device, half_precision(self.device)):
            return backbone(views.flatten(end_dim=-4)).float().unflatten(0, views.shape[:-3])

    @cached_property
    def _backbone(self) -> Backbone:
        return for_prediction(Backbone(self.spec, self._weights.fetch()), self.device)


def _in_parts(images: Sequence[str], size: int) -> list[Sequence[str]]:
    return [images[start : start + size] for start in range(0, len(images), size)]


def load_backbone(spec: BackboneSpec, weights: StorePath, device: torch.device) -> Backbone:
    return Backbone(spec, weights.fetch()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

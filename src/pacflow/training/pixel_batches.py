"""Inputs for a backbone that is being trained: images, augmented on the device."""

import numpy as np
import torch
from torch import Tensor

from pacflow.config.settings import Settings
from pacflow.data.shards import Shards
from pacflow.data.snapshot import TRAINING_ROLES, Snapshot
from pacflow.data.views import as_batch, make_view, to_device
from pacflow.training.batch_source import BatchSource, ViewRequest

_CPU_BYTES = 256 * 2**20
_GPU_SHARE = 0.4


class PixelBatches(BatchSource):
    """Keeps the images on the device when they fit, and reads each batch from the shards when they do not."""

    def __init__(self, snapshot: Snapshot, shards: Shards, settings: Settings, device: torch.device) -> None:
        super().__init__(snapshot, settings.seed, device)
        self._shards, self._settings = shards, settings
        images = list(dict.fromkeys(snapshot.images(*TRAINING_ROLES, "validation")))
        side = settings.model.stored_size
        room = _GPU_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else _CPU_BYTES
        self._resident: Tensor | None = None
        if len(images) * 3 * side**2 <= room:
            self._rows = {image: row for row, image in enumerate(images)}
            self._resident = torch.empty(len(images), 3, side, side, dtype=torch.uint8, device=device)
            for start in range(0, len(images), 256):
                self._resident[start : start + 256] = as_batch(shards.take(images[start : start + 256]), device)

    def inputs(self, requests: list[ViewRequest]) -> list[Tensor]:
        """Every stream's images of one view are augmented together: the cost is mostly per operation, not per image."""
        size, augment = self._settings.model.image_size, self._settings.augment
        made = {}
        for view in dict.fromkeys(order.view for order in requests):
            alike = [order for order in requests if order.view == view]
            pixels = self._pixels([image for order in alike for image in order.images])
            views = make_view(pixels, view, np.concatenate([order.draws for order in alike]), size, augment)
            made[view] = iter(views.split([len(order.images) for order in alike]))
        return [next(made[order.view]) for order in requests]

    def _pixels(self, images: list[str]) -> Tensor:
        if self._resident is None:
            return as_batch(self._shards.take(images), self.device).contiguous()
        return self._resident[to_device(np.array([self._rows[image] for image in images]), self.device)]

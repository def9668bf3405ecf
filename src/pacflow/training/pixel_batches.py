"""Inputs for a backbone that is being trained: images, augmented on the device."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pacflow.config.settings import Settings
from pacflow.data.shards import Shards
from pacflow.data.snapshot import TRAINING_ROLES, Snapshot
from pacflow.data.views import as_batch, make_view, to_device
from pacflow.training.batch_source import BatchSource, ViewRequest

_CPU_BYTES = 256 * 2**20
_GPU_SHARE = 0.4


class SourceShifted(nn.Sequential):
    """A backbone under an adapter that learnt with the source's features moved onto the target's. Methods mix the
    domains in one batch, so a fourth channel says which images are the source's."""

    shift: Tensor

    def __init__(self, backbone: nn.Module, adapter: nn.Module, shift: Tensor | float) -> None:
        super().__init__(backbone, adapter)
        self.register_buffer("shift", torch.as_tensor(shift), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        backbone, adapter = self
        return adapter(backbone(images[:, :3]) + images[:, 3, 0, :1] * self.shift)


class PixelBatches(BatchSource):
    """Keeps the images on the device when they fit, and reads each batch from the shards when they do not."""

    def __init__(
        self, snapshot: Snapshot, shards: Shards, settings: Settings, device: torch.device, marks_source: bool = False
    ) -> None:
        super().__init__(snapshot, settings.seed, device)
        self._shards, self._settings, self._marks_source = shards, settings, marks_source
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
        inputs = [next(made[order.view]) for order in requests]
        if not self._marks_source:
            return inputs
        marks = (int("source" in order.stream.roles) for order in requests)
        return [F.pad(images, (0, 0, 0, 0, 0, 1), value=mark) for images, mark in zip(inputs, marks, strict=True)]

    def _pixels(self, images: list[str]) -> Tensor:
        if self._resident is None:
            return as_batch(self._shards.take(images), self.device).contiguous()
        return self._resident[to_device(np.array([self._rows[image] for image in images]), self.device)]

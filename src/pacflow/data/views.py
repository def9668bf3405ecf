"""The views of an image that training asks for, made in batches on the images' device.

A view is a pure function of the images and of one row of random numbers per image. The numbers stay on the host, so
that choosing which image gets which operation never waits for a GPU.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pacflow.config.settings import AugmentSettings
from pacflow.data import operations as ops
from pacflow.standalone.decode import centre_crop

View = Literal["plain", "weak", "strong", "rotations", "zoomed", "moved"]
Operation = Callable[[Tensor, Tensor], Tensor]
DRAWS = 22  # per image: 3 for the weak view, 2 x 4 for RandAugment, 2 for the grey square, 9 for colour jitter
_SMALLEST_BOX = {"zoomed": 0.2, "moved": 0.5}  # as a share of the image's area

_Amount = Callable[[np.ndarray], np.ndarray]  # from a magnitude of 0.1 to 0.9, signed for the geometry family
_RANDAUGMENT: list[tuple[str, Operation, _Amount]] = [
    ("randaugment", lambda images, _: images, lambda m: m),
    ("color", ops.autocontrast, lambda m: m),
    ("color", ops.equalize, lambda m: m),
    ("color", ops.saturation, lambda m: 0.05 + 0.9 * m),
    ("color", ops.solarize, lambda m: 256 - np.floor(256 * m)),
    ("tone", ops.brightness, lambda m: 0.05 + 0.9 * m),
    ("tone", ops.contrast, lambda m: 0.05 + 0.9 * m),
    ("tone", ops.sharpness, lambda m: 0.05 + 0.9 * m),
    ("tone", ops.posterize, lambda m: 4 + np.floor(4 * m)),
    ("geometry", ops.rotate, lambda m: 30 * m),
    ("geometry", ops.shear_x, lambda m: 0.3 * m),
    ("geometry", ops.shear_y, lambda m: 0.3 * m),
    ("geometry", ops.translate_x, lambda m: 0.3 * m),
    ("geometry", ops.translate_y, lambda m: 0.3 * m),
]
_JITTER: list[tuple[str, Operation, float, float]] = [
    ("tone", ops.brightness, 0.6, 1.4),
    ("tone", ops.contrast, 0.6, 1.4),
    ("color", ops.saturation, 0.6, 1.4),
    ("color", ops.hue, -0.1, 0.1),
]


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    # A copy from memory that is not pinned may wait for all the work that the GPU has queued.
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def as_batch(pixels: np.ndarray, device: torch.device) -> Tensor:
    """Stored pixels [B, H, W, 3] -> [B, 3, H, W]."""
    return to_device(pixels, device).permute(0, 3, 1, 2)


def make_view(images: Tensor, view: View, draws: np.ndarray, size: int, settings: AugmentSettings) -> Tensor:
    """uint8 [B, 3, S, S] and draws [B, DRAWS] -> [B, 3, size, size], or [B, 4, 3, size, size] for `rotations`."""
    if view == "plain":
        return centre_crop(images, size)
    # Either makes a copy, which the operations below change in place.
    if view in _SMALLEST_BOX:
        images = ops.zoom(images, to_device(_boxes(draws, _SMALLEST_BOX[view]), images.device), size)
    else:
        if margin := int(settings.padding * size):
            images = ops.pad(images, margin)
        top, left = to_device((draws[:, :2].T * (images.shape[-1] - size + 1)).astype(np.int64), images.device)
        images = ops.crop(images, top, left, size)
    if settings.flip:
        _apply(images, ops.mirror, draws[:, 2] < 0.5, draws[:, 2])
    if view == "rotations":  # after the flip, which would otherwise make a left turn look like a right one
        return torch.stack([images.rot90(turn, dims=(2, 3)) for turn in range(4)], dim=1)
    if settings.turn:
        for turns in 1, 2, 3:
            _apply(images, partial(ops.turn, turns), np.floor(8 * draws[:, 2]) % 4 == turns, draws[:, 2])
    if view == "strong":
        if settings.randaugment:
            images = _randaugment(images, draws[:, 3:13], settings)
        if settings.jitter:
            _jitter(images, draws[:, 13:], settings)
        if settings.color:
            chance, amount = (1000 * draws[:, :2] % 1).T  # digits that the crop's place does not depend on
            _apply(images, ops.hue, chance < settings.recolor, amount)
            _apply(images, ops.solarize, chance < settings.recolor / 2, np.zeros(len(draws)))
    if view == "zoomed":  # SimSiam's
        _jitter(images, draws[:, 13:], settings)
        _apply(images, ops.saturation, (draws[:, 5] < 0.2) & settings.color, np.zeros(len(draws)))
        _apply(images, ops.blur, draws[:, 6] < 0.5, (0.1 + 1.9 * draws[:, 7]) * size / 224)
    return images


def _boxes(draws: np.ndarray, smallest: float) -> np.ndarray:
    """Each is at most a third longer than wide."""
    area, aspect = smallest + (1 - smallest) * draws[:, 3:4], (4 / 3) ** (2 * draws[:, 4:5] - 1)
    sides = np.sqrt(area * np.hstack([aspect, 1 / aspect])).clip(max=1)
    return np.hstack([sides, draws[:, :2] * (1 - sides)]).astype(np.float32)


def _randaugment(images: Tensor, draws: np.ndarray, settings: AugmentSettings) -> Tensor:
    allowed = [entry for entry in _RANDAUGMENT if getattr(settings, entry[0])]
    for choice, chance, level, sign in draws[:, :4].T, draws[:, 4:8].T:
        magnitude = (1 + np.floor(9 * level)) / 10
        for number, (family, operation, amount) in enumerate(allowed):
            signed = np.where(sign < 0.5, -magnitude, magnitude) * settings.reach if family == "geometry" else magnitude
            amounts = amount(signed)
            if operation in (ops.brightness, ops.contrast):  # at full reach they can leave a seventh of the signal
                amounts = amounts + (1 - settings.reach**0.5) * (1 - amounts)
            _apply(images, operation, (np.floor(choice * len(allowed)) == number) & (chance < 0.5), amounts)
    if not settings.cutout:
        return images
    side = images.shape[-1]
    square = max(1, round(settings.cutout * side))
    top, left = to_device((draws[:, 8:].T * side).astype(np.int64) - square // 2, images.device)
    return ops.cut_out(images, top, left, square)


def _jitter(images: Tensor, draws: np.ndarray, settings: AugmentSettings) -> None:
    jittered, amounts, order = draws[:, 0] < 0.8, draws[:, 1:5], draws[:, 5:].argsort(axis=1)
    for position in range(len(_JITTER)):
        for number, (family, operation, low, high) in enumerate(_JITTER):
            if getattr(settings, family):
                chosen = jittered & (order[:, position] == number)
                _apply(images, operation, chosen, low + (high - low) * amounts[:, number])


def _apply(images: Tensor, operation: Operation, chosen: np.ndarray, amounts: np.ndarray) -> None:
    if chosen.any():
        rows = to_device(np.flatnonzero(chosen), images.device)
        images[rows] = operation(images[rows], to_device(amounts[chosen].astype(np.float32), images.device))

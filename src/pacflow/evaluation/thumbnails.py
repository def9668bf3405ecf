"""Small pictures for pages."""

import io

import numpy as np
from PIL import Image

from pacflow.standalone.decode import decode, deep_levels

_SIDE = 224


def thumbnail(pixels: np.ndarray, side: int | None = None) -> bytes:
    buffer, image = io.BytesIO(), Image.fromarray(pixels)
    (image.resize((side, side)) if side else image).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def thumbnail_of_file(content: bytes, side: int | None = None) -> bytes:
    """In the image's own proportions, and with its own contrast."""
    low, high = deep_levels(content) or (0, 0)
    return thumbnail(decode(content, side or _SIDE, (low, high) if low < high else (), fit=_within))


def _within(image: Image.Image, box: tuple[int, int], resampling: Image.Resampling) -> Image.Image:
    width, height = (max(1, round(length * box[0] / max(image.size))) for length in image.size)
    return image.resize((width, height), resampling)

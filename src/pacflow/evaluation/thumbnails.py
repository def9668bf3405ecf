"""Small pictures for pages."""

import io

import numpy as np
from PIL import Image, ImageOps

from pacflow.standalone.decode import decode, deep_levels

_SIDE = 224


def thumbnail(pixels: np.ndarray, side: int | None = None) -> bytes:
    buffer, image = io.BytesIO(), Image.fromarray(pixels)
    (image.resize((side, side)) if side else image).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def thumbnail_of_file(content: bytes) -> bytes:
    """In the image's own proportions, and with its own contrast."""
    low, high = deep_levels(content) or (0, 0)
    return thumbnail(decode(content, _SIDE, (low, high) if low < high else (), fit=ImageOps.contain))

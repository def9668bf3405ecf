"""Small pictures for pages."""

import io

import numpy as np
from PIL import Image, ImageOps

from pacflow.standalone.decode import decode

_SIDE = 224


def thumbnail(pixels: np.ndarray, side: int | None = None) -> bytes:
    buffer, image = io.BytesIO(), Image.fromarray(pixels)
    (image.resize((side, side)) if side else image).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def thumbnail_of_file(content: bytes) -> bytes:
    """In the image's own proportions."""
    return thumbnail(decode(content, _SIDE, ImageOps.contain))

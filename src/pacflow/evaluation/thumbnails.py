"""Small pictures for pages."""

import io

import numpy as np
from PIL import Image


def thumbnail(pixels: np.ndarray, side: int | None = None) -> bytes:
    buffer, image = io.BytesIO(), Image.fromarray(pixels)
    (image.resize((side, side)) if side else image).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()

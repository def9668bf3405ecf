"""Images of over 8 bits a channel, as industrial, thermal and scientific cameras write them."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, UnidentifiedImageError

FULL_SCALES = (1.0, 255.0, 65535.0)
_TIFF, _PNG, _PNM = (b"II", b"MM"), b"\x89PNG", (b"P2", b"P5", b"Pf")
_BITS_TAG = 258
_MEASURED_SIDE = 1024
_FEWEST_GREYS = 32
_FAR = 3  # widths of the range


def deep_values(content: bytes, most_pixels: int) -> np.ndarray | None:
    """The first image in the file as [H, W] or [H, W, 3], or None if it has 8 bits or fewer."""
    if not content.startswith((*_TIFF, _PNG, *_PNM)):
        return None
    try:
        image = Image.open(io.BytesIO(content), formats=("TIFF", "PNG", "PPM"))
    except UnidentifiedImageError:  # Pillow has no mode for colour in floats, or for 64 bits
        return _tiff(content, most_pixels) if tiff_values(content) else None
    if image.mode.startswith(("I", "F")):
        return np.asarray(image) if image.format == "TIFF" else _upright(np.asarray(image), image)
    if not is_deep_colour(image, content):
        return None
    import imagecodecs

    is_png = image.format == "PNG"
    return _upright(_channels(imagecodecs.png_decode(content)) if is_png else _tiff(content, most_pixels), image)


def is_deep_colour(image: Image.Image, content: bytes) -> bool:
    """Of colour in 16 bits, Pillow keeps the upper eight, which a 10-bit camera leaves nearly empty."""
    if not image.mode.startswith(("RGB", "LA")):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(_BITS_TAG, 8)) > 8)
    return image.format == "PNG" and content[24] == 16


def tiff_values(content: bytes) -> int:
    """How many the first page has, by its header. 0 for what is no TIFF."""
    import tifffile

    try:
        with tifffile.TiffFile(io.BytesIO(content)) as file:
            return file.pages.first.size
    except Exception:  # a damaged header raises whatever the parser trips over
        return 0


def _tiff(content: bytes, most_pixels: int) -> np.ndarray:
    import tifffile

    if tiff_values(content) > most_pixels:
        raise Image.DecompressionBombError
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        return _channels(np.moveaxis(page.asarray(), page.axes.find("S"), -1))


def _channels(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 2 else values[..., :3] if values.shape[2] >= 3 else values[..., 0]


def _upright(values: np.ndarray, image: Image.Image) -> np.ndarray:
    orientation = image.getexif().get(0x0112, 1)
    values = values[:, ::-1] if orientation in (2, 4, 5, 7) else values
    return np.rot90(values, {3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}.get(orientation, 0))


def levels(values: np.ndarray) -> tuple[float, float]:
    """The darkest and brightest values that belong to the scene."""
    stride = -(-max(values.shape[:2]) // _MEASURED_SIDE)
    scene = values[::stride, ::stride].astype(np.float64)
    if not (finite := scene[np.isfinite(scene)]).size:
        return 0.0, 0.0
    # The very lowest and highest value often stand for "no data" or "saturated".
    is_inside = (scene > finite.min()) & (scene < finite.max())
    if not is_inside.any():
        return float(finite.min()), float(finite.max())
    low, middle, high = np.percentile(scene[is_inside], [1, 50, 99])
    scene[~is_inside] = middle
    # A small bright spot counts, and a single hot pixel does not.
    blocks = np.stack([scene[:-1, :-1], scene[1:, :-1], scene[:-1, 1:], scene[1:, 1:]])
    return float(blocks.max(axis=0).min(initial=low)), float(blocks.min(axis=0).max(initial=high))


def to_eight_bits(values: np.ndarray, intensity_range: Sequence[float]) -> Image.Image:
    """One range for all images keeps their brightness comparable. A model with none has seen only 8-bit images."""
    darkest, brightest = levels(values)
    low, high = intensity_range[:2] or (0, next((s for s in FULL_SCALES if brightest <= s), brightest))
    span = f"its values run from {darkest:.6g} to {brightest:.6g}"
    if not intensity_range and 0 < brightest - max(0, darkest) < high * _FEWEST_GREYS / 255:
        raise ValueError(f"{span}, and the model has seen no image of over 8 bits. Train it with some of these")
    if darkest < brightest and max(darkest - high, low - brightest) > _FAR * (high - low):
        raise ValueError(f"{span}, far from the range {low:.6g} to {high:.6g} of the model's images")
    scaled = values.astype(np.float32)
    np.clip(np.nan_to_num(scaled, copy=False, nan=low), low, high, out=scaled)
    scaled -= low
    scaled *= 255 / (high - low)
    return Image.fromarray(np.rint(scaled, out=scaled).astype(np.uint8))

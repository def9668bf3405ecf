"""From an image file's bytes to RGB pixels."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from .intensity import deep_values, levels, to_eight_bits

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")
MAX_PIXELS = 250_000_000  # the largest camera sensors have 200 million

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # it refuses twice this; its default would refuse real photos
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class DecodeError(ValueError):
    """The bytes are not a whole image of a known format."""


def decode(
    content: bytes,
    side: int,
    intensity_range: Sequence[float] | None = (),
    resize: dict[str, Any] | None = None,
    fit: Callable[..., Image.Image] = Image.Image.resize,
) -> np.ndarray:
    """The upright image as uint8 [side, side, 3]. Models see it squeezed to that square.

    `intensity_range` and `resize` are the model's. Those stored in format 1 have no range at all.
    """
    with _explained(content):
        if intensity_range is not None and (values := deep_values(content, MAX_PIXELS)) is not None:
            image = to_eight_bits(values, intensity_range)
        else:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            if not resize:
                image.draft("RGB", (side, side))  # a large JPEG decodes several times faster at a fraction of its size
            ImageOps.exif_transpose(image, in_place=True)
        if resize:
            return np.asarray(_resized_and_cropped(_to_rgb(image), side, **resize))
        return np.asarray(fit(_to_rgb(image), (side, side), Image.Resampling.BILINEAR))


def _resized_and_cropped(
    image: Image.Image, crop: int, side: int, crop_mode: str, interpolation: str, rounds_down: bool = False
) -> Image.Image:
    """To the pixel as torchvision's Resize and CenterCrop do it. The transformers library rounds the margins down."""
    width, height = (side if crop_mode == "squash" else int(side * length / min(image.size)) for length in image.size)
    if width * height > MAX_PIXELS // 8:
        raise ValueError("it is too long and thin")
    left, top = ((int if rounds_down else round)((length - crop) / 2) for length in (width, height))
    return image.resize((width, height), Image.Resampling[interpolation.upper()]).crop(
        (left, top, left + crop, top + crop)
    )


def deep_levels(content: bytes) -> tuple[float, float] | None:
    """The darkest and brightest values of an image of over 8 bits."""
    with _explained(content):
        values = deep_values(content, MAX_PIXELS)
        return None if values is None else levels(values)


@contextmanager
def _explained(content: bytes) -> Iterator[None]:
    if not content:
        raise DecodeError("the file is empty")
    try:
        yield
    except Image.DecompressionBombError:
        raise DecodeError(f"it is over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise DecodeError(f"not an image of a known format ({', '.join(FORMATS)})") from None
    except Exception as error:  # each of Pillow's decoders has its own exceptions for a damaged file
        raise DecodeError(f"the image cannot be read: {error}") from error


def centre_crop(images: Any, size: int) -> Any:
    """An array or tensor [..., S, S] -> [..., size, size]."""
    margin = (images.shape[-1] - size) // 2
    return images[..., margin : margin + size, margin : margin + size]


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _as_in_format_1(np.asarray(image))
    if image.has_transparency_data:
        # Dropping the alpha channel would turn a black drawing on a clear ground all black.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_in_format_1(values: np.ndarray) -> Image.Image:
    """Each image by its own peak. Those models must go on predicting what they did."""
    peak = float(values.max())
    white = 1.0 if values.dtype.kind == "f" and peak <= 1 else 255.0 if peak <= 255 else max(65535.0, peak)
    return Image.fromarray(np.rint(values.clip(min=0) * np.float32(255 / white)).astype(np.uint8))

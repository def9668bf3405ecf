"""What the scoring server takes on. Together these limits bound its memory."""

import asyncio
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import torch
from fastapi import Request
from PIL import Image

from pacflow.models.hardware import workers
from pacflow.standalone.decode import FORMATS
from pacflow.standalone.intensity import is_deep_colour, tiff_values

BODY_BYTES, IMAGES = 32 * 2**20, 256
IMAGE_PIXELS, JPEG_PIXELS, REQUEST_PIXELS = 36_000_000, 64_000_000, 1_000_000_000  # a JPEG is decoded smaller
_ALL_BODIES_BYTES, REQUESTS = 96 * 2**20, 64
# Large images have a queue of their own, so that ordinary requests never wait behind them.
_LARGE_PIXELS, _LARGE_WAITING, _ORDINARY_AT_ONCE = 4_000_000, 4, 4
_JPEG, _JPEG_SHARE = ("JPEG", "MPO"), 1 / 4
_UPLOAD_SECONDS = 60


class Refusal(BaseException):  # MLflow would turn an Exception into a complaint about the input's schema
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


def _busy() -> Refusal:
    return Refusal(503, "The server is busy. Try again shortly.")


class Queues:
    def __init__(self) -> None:
        # Fixed threads, since the allocator keeps what each thread has used.
        cores = torch.get_num_threads()
        self._alone, self._large = workers(1, cores), workers(1, cores_each=1)
        self._ordinary = workers(max(_ORDINARY_AT_ONCE, cores), cores_each=1)
        self._places, self._under_way = threading.Semaphore(_LARGE_WAITING), set[int]()

    def predict(self, model: Any, images: list[bytes]) -> Any:
        table = pd.DataFrame({"image": images})
        if _largest_image(images) <= _LARGE_PIXELS:
            self._under_way.add(id(table))
            try:  # A lone request is soonest done on all cores, and several on a core each.
                pool = self._alone if len(self._under_way) == 1 else self._ordinary
                return pool.submit(model.predict, table).result()
            finally:
                self._under_way.remove(id(table))
        if not self._places.acquire(blocking=False):
            raise _busy()
        try:
            return self._large.submit(model.predict, table).result()
        finally:
            self._places.release()


class Bodies:
    """Of the requests that are being received or answered. Only the event loop's thread uses it."""

    def __init__(self) -> None:
        self._held: dict[int, bytearray] = {}

    @contextmanager
    def place_for(self, request: Request) -> Iterator[None]:
        if len(self._held) >= REQUESTS:
            raise _busy()
        try:
            self._held[id(request)] = bytearray()
            yield
        finally:
            del self._held[id(request)]

    async def receive(self, request: Request) -> bytes:
        body = self._held[id(request)]
        too_long = Refusal(413, f"The request is over the limit of {BODY_BYTES // 2**20} MiB.")
        if int(request.headers.get("content-length", 0)) > BODY_BYTES:
            raise too_long
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > BODY_BYTES:
                        raise too_long
                    if len(body) > 2**20 and sum(map(len, self._held.values())) > _ALL_BODIES_BYTES:
                        raise _busy()
        except TimeoutError:
            raise Refusal(408, f"The request took over {_UPLOAD_SECONDS} seconds to arrive.") from None
        return bytes(body)


def _largest_image(images: list[bytes]) -> float:
    """In pixels to decode, by the headers alone."""
    if len(images) > IMAGES:
        raise Refusal(413, f"The request has {len(images):,} images. The limit is {IMAGES}.")
    sizes = [_header(image) for image in images]
    for number, (pixels, is_jpeg) in enumerate(sizes, start=1):
        if pixels > (limit := JPEG_PIXELS if is_jpeg else IMAGE_PIXELS):
            raise Refusal(413, f"Image {number} is over the limit of {limit:,} pixels. Send a smaller copy.")
    if sum(pixels for pixels, _ in sizes) > REQUEST_PIXELS:
        raise Refusal(413, f"The images are together over the limit of {REQUEST_PIXELS:,} pixels. Send fewer at once.")
    return max((pixels * (_JPEG_SHARE if is_jpeg else 1) for pixels, is_jpeg in sizes), default=0)


def _header(content: bytes) -> tuple[float, bool]:
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            # Colour in 16 bits is scaled in floats, three to a pixel.
            return image.width * image.height * (2 if is_deep_colour(image, content) else 1), image.format in _JPEG
    except Image.DecompressionBombError:
        return float("inf"), False
    except Exception:  # the model tells what is wrong with it, in that image's row
        return tiff_values(content), False

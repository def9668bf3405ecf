"""A scoring server that speaks MLflow's protocol, within limits that bound its memory."""

import asyncio
import base64
import io
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations
from PIL import Image

from pacflow.registry.following import ChampionModel
from pacflow.standalone.decode import FORMATS
from pacflow.standalone.intensity import is_deep_colour, tiff_values

BODY_BYTES, IMAGES = 32 * 2**20, 256
IMAGE_PIXELS, JPEG_PIXELS, REQUEST_PIXELS = 36_000_000, 64_000_000, 1_000_000_000  # a JPEG is decoded smaller
_ALL_BODIES_BYTES, _REQUESTS = 96 * 2**20, 64
# Large images have a queue of their own, so that ordinary requests never wait behind them.
_LARGE_PIXELS, _LARGE_WAITING, _ORDINARY_AT_ONCE = 4_000_000, 4, 4
_JPEG, _JPEG_SHARE = ("JPEG", "MPO"), 1 / 4
_UPLOAD_SECONDS = 60
_BASE64 = re.compile(rb"[A-Za-z0-9+/\s]+={0,2}\s*")


class Refusal(BaseException):  # MLflow would turn an Exception into a complaint about the input's schema
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


def _busy() -> Refusal:
    return Refusal(503, "The server is busy. Try again shortly.")


class _Queues:
    def __init__(self) -> None:
        # Fixed threads, since the allocator keeps what each thread has used.
        self._ordinary, self._large = ThreadPoolExecutor(_ORDINARY_AT_ONCE), ThreadPoolExecutor(1)
        self._places = threading.Semaphore(_LARGE_WAITING)

    def predict(self, model: Any, images: list[bytes]) -> Any:
        table = pd.DataFrame({"image": images})
        if _largest_image(images) <= _LARGE_PIXELS:
            return self._ordinary.submit(model.predict, table).result()
        if not self._places.acquire(blocking=False):
            raise _busy()
        try:
            return self._large.submit(model.predict, table).result()
        finally:
            self._places.release()


class _Limited:
    """Stands in for the model, where MLflow has parsed the request and nothing has been decoded."""

    def __init__(self, model: Any, queues: _Queues) -> None:
        self.metadata, self._model, self._queues = model.metadata, model, queues

    def predict(self, table: Any) -> Any:
        return self._queues.predict(self._model, list(_images(table)))


def _images(data: Any) -> Iterator[bytes]:
    """MLflow takes tables, columns, rows and bare lists, and undoes base64 only in tables."""
    if isinstance(data, bytes):
        yield base64.b64decode(data) if _BASE64.fullmatch(data) else data
    elif isinstance(data, str):
        yield from _images(data.encode())
    elif isinstance(data, dict | pd.DataFrame) and "image" in data:
        yield from _images(data["image"])
    elif isinstance(data, np.ndarray | pd.Series):
        yield from _images(data.tolist())
    elif isinstance(data, list):
        for item in data:
            yield from _images(item)
    else:
        raise Refusal(400, "Give each image in base64, under the name 'image'.")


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


def scoring_app(served_model: ChampionModel) -> FastAPI:
    app, queues, threads = FastAPI(openapi_url=None), _Queues(), ThreadPoolExecutor(_REQUESTS)
    bodies: dict[int, bytearray] = {}

    @contextmanager
    def admitted(request: Request) -> Iterator[bytearray]:
        if len(bodies) >= _REQUESTS:
            raise _busy()
        try:
            yield bodies.setdefault(id(request), bytearray())
        finally:
            del bodies[id(request)]

    async def receive(request: Request, body: bytearray) -> None:
        too_long = Refusal(413, f"The request is over the limit of {BODY_BYTES // 2**20} MiB.")
        if int(request.headers.get("content-length", 0)) > BODY_BYTES:
            raise too_long
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > BODY_BYTES:
                        raise too_long
                    if len(body) > 2**20 and sum(map(len, bodies.values())) > _ALL_BODIES_BYTES:
                        raise _busy()
        except TimeoutError:
            raise Refusal(408, f"The request took over {_UPLOAD_SECONDS} seconds to arrive.") from None

    @app.get("/ping")
    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"name": served_model.name, "version": served_model.loaded.number}

    @app.post("/invocations")
    async def score(request: Request) -> Response:
        (number, _, model), kind = served_model.loaded, request.headers.get("content-type", "")
        try:
            with admitted(request) as body:
                await receive(request, body)
                arguments = bytes(body), kind, _Limited(model, queues), model.metadata.get_input_schema()
                answer = await asyncio.wrap_future(threads.submit(invocations, *arguments))
        except Refusal as refusal:
            code, headers = (
                ("TEMPORARILY_UNAVAILABLE", {"Retry-After": "1"}) if refusal.status == 503 else ("BAD_REQUEST", {})
            )
            return JSONResponse({"error_code": code, "message": refusal.message}, refusal.status, headers)
        except MlflowException as error:
            return Response(error.serialize_as_json(), error.get_http_status_code(), media_type="application/json")
        return Response(answer.response, answer.status, {"Model-Version": str(number)}, answer.mimetype)

    return app

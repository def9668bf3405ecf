"""A scoring server. It speaks MLflow's protocol, and also takes image files as they are."""

import asyncio
import base64
import binascii
import io
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from python_multipart import parse_form

from pacflow.registry.following import ChampionModel
from pacflow.registry.request_limits import REQUESTS, Bodies, Queues, Refusal

_BASE64 = re.compile(rb"[A-Za-z0-9+/\s]+={0,2}\s*")
_RAW = ("image/", "application/octet-stream")


class _Metrics:
    def __init__(self, served_model: ChampionModel) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("pacflow_requests", "Requests to label images.", ["status"], registry=registry)
        self.seconds = Histogram("pacflow_request_seconds", "Their duration.", registry=registry)
        self.images = Counter(
            "pacflow_images", "Images, by their label; none if unreadable.", ["label"], registry=registry
        )
        tenths = [tenth / 10 for tenth in range(1, 11)]
        self.confidence = Histogram("pacflow_confidence", "Of those labels.", buckets=tenths, registry=registry)
        version = Gauge("pacflow_model_version", "The version that is served.", registry=registry)
        version.set_function(lambda: served_model.loaded.number)


@dataclass
class _Scorer:
    """Stands in for the model, where MLflow has parsed the request and nothing has been decoded."""

    model: Any
    queues: Queues
    metrics: _Metrics

    @property
    def metadata(self) -> Any:
        return self.model.metadata

    def predict(self, data: Any) -> pd.DataFrame:
        table = self.queues.predict(self.model, list(_images(data)))
        for label, confidence in zip(table["label"], table["confidence"], strict=True):
            self.metrics.images.labels(label or "").inc()
            if label:
                self.metrics.confidence.observe(confidence)
        return table

    def answer(self, body: bytes, kind: str) -> Response:
        if kind.startswith((*_RAW, "multipart/form-data")):
            table = self.predict([body] if kind.startswith(_RAW) else _uploads(body, kind))
            return JSONResponse({"predictions": table.to_dict("records")})
        found = invocations(body, kind, self, self.metadata.get_input_schema())
        return Response(found.response, found.status, media_type=found.mimetype)


def _uploads(body: bytes, kind: str) -> list[bytes]:
    files: list[Any] = []
    with suppress(ValueError):
        parse_form({"Content-Type": kind.encode()}, io.BytesIO(body), None, files.append)
    if not files:
        raise Refusal(400, "The form holds no file.")
    contents = []
    for file in files:
        with file.file_object as stream:
            stream.seek(0)
            contents.append(stream.read())
    return contents


def _images(data: Any) -> Iterator[bytes]:
    """MLflow takes tables, columns, rows and bare lists, and undoes base64 only in tables."""
    if isinstance(data, bytes):
        with suppress(binascii.Error):
            data = base64.b64decode(data) if _BASE64.fullmatch(data) else data
        yield data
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


def scoring_app(served_model: ChampionModel) -> FastAPI:
    app, threads = FastAPI(openapi_url=None), ThreadPoolExecutor(REQUESTS)
    bodies, queues, metrics = Bodies(), Queues(), _Metrics(served_model)

    @app.get("/ping")
    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"name": served_model.name, "version": served_model.loaded.number}

    @app.get("/metrics")
    async def measured() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.post("/invocations")
    async def score(request: Request) -> Response:
        (number, _, model), began = served_model.loaded, time.perf_counter()
        try:
            with bodies.place_for(request):
                arguments = await bodies.receive(request), request.headers.get("content-type", "")
                answer = await asyncio.wrap_future(threads.submit(_Scorer(model, queues, metrics).answer, *arguments))
        except Refusal as refusal:
            is_busy = refusal.status == 503
            error = {"error_code": "TEMPORARILY_UNAVAILABLE" if is_busy else "BAD_REQUEST", "message": refusal.message}
            answer = JSONResponse(error, refusal.status, {"Retry-After": "1"} if is_busy else None)
        except MlflowException as failure:
            answer = Response(
                failure.serialize_as_json(), failure.get_http_status_code(), media_type="application/json"
            )
        answer.headers["Model-Version"] = str(number)
        metrics.requests.labels(answer.status_code).inc()
        metrics.seconds.observe(time.perf_counter() - began)
        return answer

    return app

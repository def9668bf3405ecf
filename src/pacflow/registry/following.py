"""A scoring server that speaks MLflow's protocol, and follows promotions and rollbacks."""

import asyncio
import logging
import threading
from typing import Any, NamedTuple

import mlflow.pyfunc
from fastapi import FastAPI, Request, Response
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

from pacflow.errors import UserError
from pacflow.registry.champions import champion
from pacflow.registry.versions import require_model

_log = logging.getLogger("uvicorn.error")


class Loaded(NamedTuple):
    number: int
    model: Any


class ChampionModel:
    def __init__(self, name: str) -> None:
        require_model(name)
        self.name, self.loaded = name, Loaded(0, None)
        self.refresh()

    def refresh(self) -> None:
        """The old version answers until the new one has loaded."""
        if (version := champion(self.name)) is None:
            raise UserError(f"{self.name} has no champion. Choose one with 'pacflow promote'.")
        if version.number != self.loaded.number:
            self.loaded = Loaded(version.number, mlflow.pyfunc.load_model(version.uri))
            _log.info("Serving %s", version.uri)

    def follow(self, seconds: float, stop: threading.Event) -> None:
        while not stop.wait(seconds):
            try:
                self.refresh()
            except Exception as error:  # whatever is wrong with MLflow or a new version, the loaded one still works
                _log.warning("Still serving version %s: %s", self.loaded.number, error)


def scoring_app(served_model: ChampionModel) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/ping")
    @app.get("/health")
    def health() -> dict[str, Any]:
        return {"name": served_model.name, "version": served_model.loaded.number}

    @app.post("/invocations")
    async def score(request: Request) -> Response:
        (number, model), kind = served_model.loaded, request.headers.get("content-type", "")
        try:
            answer = await asyncio.to_thread(
                invocations, await request.body(), kind, model, model.metadata.get_input_schema()
            )
        except MlflowException as error:
            return Response(error.serialize_as_json(), error.get_http_status_code(), media_type="application/json")
        return Response(answer.response, answer.status, {"Model-Version": str(number)}, answer.mimetype)

    return app

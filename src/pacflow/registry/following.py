"""A name's champion in memory, following promotions and rollbacks."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import mlflow.pyfunc

from pacflow.errors import UserError
from pacflow.registry.champions import champion
from pacflow.registry.versions import require_model
from pacflow.tracking.connection import connected

_log = logging.getLogger("uvicorn.error")


class Loaded(NamedTuple):
    number: int
    model_id: str  # a name that is deleted and made again has the same numbers
    model: Any


class ChampionModel:
    def __init__(self, name: str) -> None:
        require_model(name)
        self.name, self.loaded = name, Loaded(0, "", None)
        self.refresh()

    def refresh(self) -> None:
        """The old version answers until the new one has loaded."""
        if (version := champion(self.name)) is None:
            raise UserError(f"{self.name} has no champion. Choose one with 'pacflow promote'.")
        if (version.number, version.model_id) != self.loaded[:2]:
            # OpenMP's threads end with the one that used them. Left over, they would halve the speed of every answer.
            with connected(), ThreadPoolExecutor(1) as loader:
                model = loader.submit(mlflow.pyfunc.load_model, version.uri).result()
            self.loaded = Loaded(version.number, version.model_id, model)
            _log.info("Serving %s", version.uri)

    def follow(self, seconds: float, stop: threading.Event) -> None:
        while not stop.wait(seconds):
            try:
                self.refresh()
            except Exception as error:  # whatever is wrong with MLflow or a new version, the loaded one still works
                _log.warning("Still serving version %s: %s", self.loaded.number, error)

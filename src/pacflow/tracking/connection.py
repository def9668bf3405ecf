"""Reaching MLflow: the server that `MLFLOW_TRACKING_URI` names, or SQLite under the home folder."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from filelock import FileLock

from pacflow.errors import RunError
from pacflow.storage.home import home

if TYPE_CHECKING:
    from mlflow import MlflowClient

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def is_embedded() -> bool:
    return tracking_uri() == _embedded_uri()


def _embedded_uri() -> str:
    return f"sqlite:///{home() / 'mlflow.db'}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _embedded_uri()


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def fail_quickly() -> None:
    """MLflow retries for minutes. That suits a run that has trained for hours, but not a command that is starting."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")


@contextmanager
def connected() -> Iterator["MlflowClient"]:
    from mlflow.exceptions import MlflowException

    try:
        yield _client(tracking_uri())
    except MlflowException as error:
        cause = "it cannot be reached" if "Max retries exceeded" in error.message else error.message[:500]
        raise RunError(without_credentials(f"MLflow at {tracking_uri()} failed: {cause}.")) from error


@cache
def _client(uri: str) -> "MlflowClient":
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    mlflow.set_tracking_uri(uri)
    if not is_embedded():
        return mlflow.MlflowClient(uri)
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):  # two processes that open a new database race in its migration
        return mlflow.MlflowClient(uri)

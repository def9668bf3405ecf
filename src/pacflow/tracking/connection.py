"""Reaching MLflow: the server that `MLFLOW_TRACKING_URI` names, or SQLite under the home folder."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from pacflow.errors import RunError, UserError, without_credentials
from pacflow.store.home import home
from pacflow.tracking.embedded_registry import EmbeddedRegistry
from pacflow.tracking.relocation import follow_the_home

if TYPE_CHECKING:
    from mlflow import MlflowClient

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
_RETRIES, _FEW = "MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1"
_EMBEDDED: set[str] = set()  # MLflow exports the address that it is given, which must not outlast a change of home
_CAUSES = {
    "Max retries exceeded": "it cannot be reached. Check the server and MLFLOW_TRACKING_URI, and run again",
    "Invalid Host header": "it does not know itself by this name. Add the name and port to its --allowed-hosts",
    "error code 401": "it wants credentials. Set MLFLOW_TRACKING_USERNAME and _PASSWORD, or MLFLOW_TRACKING_TOKEN",
}


def is_embedded() -> bool:
    return tracking_uri() == _embedded_uri()


def _embedded_uri() -> str:
    return f"sqlite:///{home() / 'mlflow.db'}"


def tracking_uri() -> str:
    given = os.environ.get("MLFLOW_TRACKING_URI")
    return given if given and given not in _EMBEDDED else _embedded_uri()


def is_unused() -> bool:
    """Whether asking MLflow anything would only leave an empty database behind."""
    return is_embedded() and not (home() / "mlflow.db").exists()


def embedded_path(location: str) -> Path | None:
    """Where the embedded MLflow keeps these artifacts, if that is on this disk."""
    return Path(url2pathname(urlsplit(location).path)) if is_embedded() and location.startswith("file:") else None


def shown_uri() -> str:
    return without_credentials(tracking_uri())


def fail_quickly() -> None:
    """MLflow retries for minutes. That suits a run that has trained for hours, but not a command that is starting."""
    os.environ.setdefault(_RETRIES, _FEW)


def patient_environment() -> dict[str, str]:
    """This process's, for the steps that it starts, without what `fail_quickly` did."""
    kept = {name: value for name, value in os.environ.items() if (name, value) != (_RETRIES, _FEW)}
    return kept | {"MLFLOW_TRACKING_URI": tracking_uri()}


@contextmanager
def connected() -> Iterator[MlflowClient]:
    from mlflow.exceptions import MlflowException

    try:
        yield _client(tracking_uri())
    except MlflowException as error:
        cause = next((text for sign, text in _CAUSES.items() if sign in error.message), error.message[:500])
        raise RunError(without_credentials(f"MLflow at {tracking_uri()} failed: {cause}.")) from error


def embedded_registry() -> EmbeddedRegistry | None:
    is_here = is_embedded() and not is_unused() and not os.environ.get("MLFLOW_REGISTRY_URI")
    return _embedded_registry(home()) if is_here else None


@lru_cache(maxsize=1)
def _embedded_registry(folder: Path) -> EmbeddedRegistry:
    notice_a_move()
    return EmbeddedRegistry(folder / "mlflow.db")


def registry() -> AbstractContextManager[MlflowClient | EmbeddedRegistry]:
    """For the calls that both have."""
    return nullcontext(embedded) if (embedded := embedded_registry()) else connected()


def unless_missing(fetch: Callable[[MlflowClient | EmbeddedRegistry], Any]) -> Any:
    if embedded := embedded_registry():
        return fetch(embedded)
    from mlflow.exceptions import MlflowException

    with connected() as client:
        try:
            return fetch(client)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
    return None


@lru_cache(maxsize=1)
def _client(uri: str) -> MlflowClient:
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    is_own = is_embedded()
    mlflow.set_tracking_uri(uri)
    if (registry := mlflow.get_registry_uri()).startswith(("databricks", "uc:")):
        raise UserError(
            f"The model registry {without_credentials(registry)} is Databricks' or Unity Catalog's, which cannot find "
            "versions by their tags. Point MLFLOW_TRACKING_URI at an open-source MLflow server, and leave "
            "MLFLOW_REGISTRY_URI out."
        )
    if not is_own:
        return mlflow.MlflowClient(uri)
    _EMBEDDED.add(uri)
    home().mkdir(parents=True, exist_ok=True)
    with _opening():
        client = mlflow.MlflowClient(uri)
    notice_a_move()
    return client


def notice_a_move() -> None:
    if is_embedded() and not is_unused():
        with _opening():
            follow_the_home(home() / "mlflow.db")


def _opening() -> FileLock:
    """Two processes that open a new database race in its migration."""
    return FileLock(home() / "mlflow.lock")

"""Where MLflow and Kubeflow are."""

import gc
import importlib
import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from pacflow.errors import RunError, UserError
from pacflow.store.home import home, open_store
from pacflow.tracking.connection import connected, fail_quickly, is_embedded, shown_uri

if TYPE_CHECKING:
    from pacflow.launch.kubeflow import Kubeflow


def be_impatient() -> None:
    """For a program that a person is waiting for: a server that does not answer is told of at once."""
    fail_quickly()


def connect_to_kubeflow(host: str | None, namespace: str | None) -> Kubeflow:
    from pacflow.launch.kubeflow import Kubeflow

    return Kubeflow(host, namespace)


def warm_up() -> None:
    """For the page, so that its first answers wait neither for libraries nor for a long list of labels."""
    from pacflow.api.models import list_models
    from pacflow.api.saved_labels import REMEMBERED, saved_labels

    for module in "evaluation.metrics", "evaluation.suggestion", "models.prediction":
        importlib.import_module(f"pacflow.{module}")
    gc.freeze()  # or each search for garbage would go through the libraries again, and hold up a page
    with suppress(UserError, RunError, OSError):  # the page that needs them will tell
        for name in list(list_models())[:REMEMBERED]:
            saved_labels(name)


def require_shared_servers() -> None:
    if is_embedded() or not os.environ.get("PACFLOW_STORE"):
        raise UserError(
            "To follow runs on Kubeflow, set PACFLOW_STORE and MLFLOW_TRACKING_URI as the cluster has them."
        )


def relink() -> str:
    from pacflow.runs import pairing

    left = pairing.relink(store := open_store())
    advice = f" It has no versions of {', '.join(left)}: 'pacflow retrain --name NAME' registers one." if left else ""
    return f"{store.uri} now belongs with {shown_uri()}.{advice}"


def mlflow_address() -> str:
    return "http://127.0.0.1:5000" if is_embedded() else shown_uri().rstrip("/")


def mlflow_command() -> str | None:
    """What starts the pages at that address, if no server has them."""
    return f"mlflow ui --backend-store-uri {shlex.quote(shown_uri())}" if is_embedded() else None


@contextmanager
def mlflow_pages() -> Iterator[tuple[str, bool]]:
    """Their address, and whether they were started here. Then they are on loopback, since they ask for no password."""
    with connected():  # loads MLflow, and makes its database, before any page waits for that
        pass
    if not is_embedded():
        yield (os.environ.get("PACFLOW_MLFLOW_URL") or shown_uri()).rstrip("/"), False
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-P", "-m", "pacflow.runs.lifetime", sys.executable, "-m", "mlflow", "server"]
    command += ["--host=127.0.0.1", f"--port={port}", "--workers=1", f"--backend-store-uri={shown_uri()}"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    (home() / "logs").mkdir(exist_ok=True)
    with (
        (home() / "logs" / "mlflow.log").open("wb") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, cwd=home(), start_new_session=True
        ),
    ):
        yield f"http://127.0.0.1:{port}", True

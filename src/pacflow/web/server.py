"""Starting the page, with MLflow's own pages and the scheduler beside it."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pacflow.api.demo import demo_folder
from pacflow.cli.display import console
from pacflow.errors import RunError, UserError, explain
from pacflow.runs.transitions import sweep
from pacflow.scheduling.scheduler import keep_schedules
from pacflow.store.files import absolute
from pacflow.store.home import home, open_store
from pacflow.tracking.connection import connected, is_embedded, shown_uri
from pacflow.web import images, labels, models, new_run, runs, schedules, waiting
from pacflow.web.guard import Guard, address_of
from pacflow.web.site import Site

_SHORTEST_TOKEN = 16
_SWEEP_SECONDS = 10


def create_app(site: Site, guard: Guard) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = site
    app.middleware("http")(guard.__call__)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static", follow_symlink=True))
    for module in new_run, runs, models, labels, schedules, images, waiting:
        app.include_router(module.routes)
    app.get("/health")(lambda: "ok")

    def failure(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return site.page("error", error.status_code, message=error.detail)
        if isinstance(error, RequestValidationError):
            return site.page("error", 400, message=f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}.")
        return site.page("error", 400 if isinstance(error, UserError) else 503, message=explain(error))

    for kind in UserError, RunError, OSError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, failure)
    return app


def serve(bind: str, port: int, roots: list[str], names: list[str], host: str | None, namespace: str | None) -> None:
    token, address = os.environ.get("PACFLOW_UI_TOKEN", "").strip(), address_of(bind)
    if not (bind == "localhost" or (address and address.is_loopback)) and len(token) < _SHORTEST_TOKEN:
        raise UserError(
            f"On {bind}, others could reach the page. Set PACFLOW_UI_TOKEN to {_SHORTEST_TOKEN} characters or more."
        )
    if host and (is_embedded() or not os.environ.get("PACFLOW_STORE")):
        raise UserError(
            "To follow runs on Kubeflow, set PACFLOW_STORE and MLFLOW_TRACKING_URI as the cluster has them."
        )
    try:
        listener = socket.create_server((bind, port), family=socket.AF_INET6 if ":" in bind else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {bind}, port {port}: {error.strerror}. Choose another --port.") from None
    with _mlflow_pages() as mlflow_url:
        site = Site([*map(absolute, roots), demo_folder(shared=bool(host)).uri], mlflow_url, host, namespace)
        threading.Thread(target=_keep_sweeping, daemon=True).start()
        if not host:
            threading.Thread(
                target=keep_schedules, args=(open_store(), console.print, threading.Event()), daemon=True
            ).start()
        console.print(f"pacflow is at http://{f'[{bind}]' if ':' in bind else bind}:{port} and MLflow at {mlflow_url}")
        app = create_app(site, Guard(tuple(name.lower() for name in (bind, *names)), token or None))
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def _keep_sweeping() -> None:
    while True:
        with suppress(RunError, OSError):
            sweep(open_store())
        time.sleep(_SWEEP_SECONDS)


@contextmanager
def _mlflow_pages() -> Iterator[str]:
    """MLflow asks for no password, so it listens on loopback wherever the page does."""
    with connected():  # loads MLflow, and makes its database, before any page waits for that
        pass
    if not is_embedded():
        yield (os.environ.get("PACFLOW_MLFLOW_URL") or shown_uri()).rstrip("/")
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
        yield f"http://127.0.0.1:{port}"

"""Starting the page, with MLflow's own pages and the scheduler beside it."""

import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pacflow.api.demo import demo_folder
from pacflow.api.files import absolute
from pacflow.api.runs import keep_ending_abandoned_runs
from pacflow.api.schedules import run_schedules
from pacflow.api.servers import mlflow_pages, require_shared_servers, warm_up
from pacflow.errors import RunError, UserError, explain
from pacflow.web import images, labels, model_tools, models, new_run, runs, saved_labels, schedules, waiting
from pacflow.web import mlflow_pages as embedded
from pacflow.web.guard import Guard, address_of
from pacflow.web.mlflow_pages import PATH
from pacflow.web.site import Site, status_of

_SHORTEST_TOKEN = 16


def create_app(site: Site, guard: Guard) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = site
    app.middleware("http")(guard.__call__)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static", follow_symlink=True))
    for module in new_run, runs, models, model_tools, labels, saved_labels, schedules, images, waiting, embedded:
        app.include_router(module.routes)
    app.get("/health")(lambda: "ok")

    def failure(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return site.page("error", error.status_code, message=error.detail)
        if isinstance(error, RequestValidationError):
            return site.page("error", 400, message=f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}.")
        return site.page("error", status_of(error), message=explain(error))

    for kind in UserError, RunError, OSError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, failure)
    return app


def serve(
    bind: str,
    port: int,
    roots: list[str],
    names: list[str],
    host: str | None,
    namespace: str | None,
    say: Callable[[str], None],
) -> None:
    token, address = os.environ.get("PACFLOW_UI_TOKEN", "").strip(), address_of(bind)
    if not (bind == "localhost" or (address and address.is_loopback)) and len(token) < _SHORTEST_TOKEN:
        raise UserError(
            f"On {bind}, others could reach the page. Set PACFLOW_UI_TOKEN to {_SHORTEST_TOKEN} characters or more."
        )
    if host:
        require_shared_servers()
    try:
        listener = socket.create_server((bind, port), family=socket.AF_INET6 if ":" in bind else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {bind}, port {port}: {error.strerror}. Choose another --port.") from None
    with mlflow_pages() as (mlflow_url, is_own):
        roots = [*map(absolute, roots), demo_folder(shared=bool(host)).uri]
        site = Site(roots, PATH if is_own else mlflow_url, host, namespace, mlflow_url if is_own else None)
        threading.Thread(target=warm_up, daemon=True).start()
        threading.Thread(target=keep_ending_abandoned_runs, daemon=True).start()
        if not host:
            threading.Thread(target=run_schedules, args=(say,), daemon=True).start()
        here = f"http://{f'[{bind}]' if ':' in bind else bind}:{port}"
        say(f"pacflow is at {here} and MLflow at {f'{here}{PATH}/' if is_own else mlflow_url}")
        app = create_app(site, Guard(tuple(name.lower() for name in (bind, *names)), token or None))
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])

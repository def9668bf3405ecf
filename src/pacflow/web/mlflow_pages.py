"""The embedded MLflow's own pages, at an address that lasts and behind the page's token.

They are for reading only: MLflow's API can be made to read any file on this machine.
"""

import re
from typing import Annotated

import requests
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from requests.adapters import HTTPAdapter, Retry

from pacflow.errors import RunError
from pacflow.web.site import ThisSite

PATH = "/mlflow"
routes = APIRouter(prefix=PATH)
_READS_BY_POST = re.compile(r"(ajax-)?api/[\d.]+/mlflow/[\w/-]*search[\w-]*|graphql")
_WHILE_IT_STARTS = Retry(connect=40, total=None, read=0, backoff_factor=0.5, backoff_max=2)
_PASSED_ON = ("content-type", "content-disposition", "cache-control")
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"


async def _body(request: Request) -> bytes:
    return await request.body()


@routes.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
def forward(site: ThisSite, request: Request, path: str, body: Annotated[bytes, Depends(_body)]) -> Response:
    if not site.own_mlflow:
        raise HTTPException(404, f"MLflow is at {site.mlflow_url}.")
    if request.method != "GET" and not (request.method == "POST" and _READS_BY_POST.fullmatch(path)):
        raise HTTPException(403, "MLflow can only be read through this page.")
    with requests.Session() as session:
        session.trust_env = False  # no proxy stands between two ports of one machine
        session.mount("http://", HTTPAdapter(max_retries=_WHILE_IT_STARTS))
        try:
            answer = session.request(
                request.method,
                f"{site.own_mlflow}/{path}?{request.url.query}",
                data=body or None,
                headers={"Content-Type": request.headers.get("content-type", "")},
                timeout=120,
                allow_redirects=False,
            )
        except requests.ConnectionError:
            raise RunError("MLflow's pages have not started. See logs/mlflow.log in pacflow's home.") from None
    headers = {name: answer.headers[name] for name in _PASSED_ON if name in answer.headers}
    is_artifact = "artifact" in path and not path.startswith("static-files/")
    return Response(
        answer.content, answer.status_code, headers | {"Content-Security-Policy": "sandbox" if is_artifact else _POLICY}
    )

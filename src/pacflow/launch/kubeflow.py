"""Reaching Kubeflow Pipelines through its SDK, with failures explained."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import kfp
import requests
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from pacflow.errors import RunError, UserError, without_credentials

_PROJECTED_TOKEN = "/var/run/secrets/kubeflow/pipelines/token"


class Refused(RunError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Kubeflow:
    def __init__(self, host: str | None, namespace: str | None) -> None:
        if not host:  # the SDK would take whichever cluster the kubeconfig names
            raise UserError("Name the Kubeflow Pipelines API with --host or KF_PIPELINES_ENDPOINT.")
        self.host = (host if "://" in host else f"https://{host}").rstrip("/")
        self.shown, self._namespace = without_credentials(self.host), namespace
        self._cookie = os.environ.get("PACFLOW_KUBEFLOW_COOKIE")

    @cached_property
    def namespace(self) -> str | None:
        """None in a single-user installation."""
        if (multi_user := self._health.get("multi_user")) and not self._namespace:
            raise UserError("This Kubeflow has several users. Name your profile with --namespace.")
        return self._namespace if multi_user else None

    @property
    def knows_retry_policies(self) -> bool:
        """Before 2.18 it refuses a pipeline that has one."""
        found = re.match(r"v?(\d+)\.(\d+)", self._health.get("tag_name") or "")
        return found is not None and (int(found[1]), int(found[2])) >= (2, 18)

    @cached_property
    def _health(self) -> dict[str, Any]:
        """The SDK's own first call retries a refusal for half a minute."""
        headers = {"Authorization": self._token() and f"Bearer {self._token()}", "Cookie": self._cookie}
        try:
            answer = requests.get(
                f"{self.host}/apis/v2beta1/healthz", headers=headers, timeout=10, allow_redirects=False
            )
            if answer.status_code != 200:
                raise self._refusal(401 if answer.is_redirect else answer.status_code, answer.text)
            return answer.json()
        except requests.JSONDecodeError:
            raise UserError(
                f"{self.shown} is not the Kubeflow Pipelines API. Behind a gateway, add /pipeline."
            ) from None
        except requests.RequestException as error:
            raise self._unreachable(error) from None

    @contextmanager
    def calling(self) -> Iterator[kfp.Client]:
        namespace = self.namespace
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):  # the SDK prints links
                yield kfp.Client(
                    self.host, namespace=namespace or "", existing_token=self._token(), cookies=self._cookie
                )
        except ApiException as error:
            raise self._refusal(error.status, str(error.body)) from None
        except (HTTPError, TimeoutError) as error:
            raise self._unreachable(error) from None

    def link(self, path: str) -> str:
        return f"{os.environ.get('KF_PIPELINES_UI_ENDPOINT', self.shown).rstrip('/')}/#/{path}"

    def experiment(self) -> str:
        with self.calling() as client:
            return client.create_experiment("pacflow", namespace=self.namespace).experiment_id

    def _token(self) -> str | None:
        """Read for each call, since a pod's token is replaced every hour."""
        file = Path(os.environ.get("KF_PIPELINES_SA_TOKEN_PATH", _PROJECTED_TOKEN))
        return os.environ.get("PACFLOW_KUBEFLOW_TOKEN") or (file.read_text().strip() if file.is_file() else None)

    def _refusal(self, status: int, body: str) -> Exception:
        if status == 401:
            return UserError(
                f"Kubeflow at {self.shown} wants a token that has not expired. Set PACFLOW_KUBEFLOW_TOKEN."
            )
        if status == 403:
            return UserError(f"Kubeflow at {self.shown} forbids this. Check --namespace, and the token's role there.")
        return Refused(f"Kubeflow at {self.shown} answered {status}: {' '.join(body.split())[:400]}", status)

    def _unreachable(self, error: Exception) -> RunError:
        return RunError(f"Kubeflow at {self.shown} cannot be reached ({type(error).__name__}). Check --host.")


def every(listing: Callable[..., Any], field: str, **arguments: Any) -> list[Any]:
    """All pages of a listing."""
    found, token = list[Any](), ""
    while True:
        page = listing(page_token=token, page_size=100, **arguments)
        found += getattr(page, field) or []
        if not (token := page.next_page_token):
            return found

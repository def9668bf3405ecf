"""What every page needs: how the page was started, and how to answer."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from pacflow.api import runs
from pacflow.api.files import Confined, confined_to
from pacflow.api.servers import connect_to_kubeflow
from pacflow.api.text import clock
from pacflow.config.request import SettingsDict, overlay
from pacflow.errors import OutOfDate, UserError
from pacflow.runs.record import Kind
from pacflow.web.wording import for_the_page

if TYPE_CHECKING:
    from pacflow.api.cluster import Kubeflow

_TEMPLATES = Environment(
    loader=PackageLoader("pacflow.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters["clock"] = clock
_TEMPLATES.filters["count"] = "{:,}".format
_TEMPLATES.filters["percent"] = "{:.0%}".format
_TEMPLATES.filters["words"] = for_the_page
_TEMPLATES.filters["moment"] = lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


@dataclass(frozen=True)
class Site:
    roots: list[str]
    mlflow_url: str
    host: str | None = None  # Kubeflow's
    namespace: str | None = None
    own_mlflow: str | None = None  # the address of the one that was started beside the page

    @cached_property
    def files(self) -> Confined:
        return confined_to(self.roots)

    @cached_property
    def kubeflow(self) -> Kubeflow | None:
        return connect_to_kubeflow(self.host, self.namespace) if self.host else None

    def confine(self, request: SettingsDict) -> SettingsDict:
        """The run itself keeps to the roots, since its folders may change before it starts."""
        return overlay(request, {"data": {"confined_to": self.roots}})

    def start(self, kind: Kind, request: SettingsDict) -> RedirectResponse:
        return go_to(f"/runs/{runs.start(kind, self.confine(request), self.kubeflow)}")

    def page(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        return HTMLResponse(
            _TEMPLATES.get_template(f"{template}.html").render(site=self, **values).encode(errors="replace"), status
        )


def go_to(path: str, **query: object) -> RedirectResponse:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return RedirectResponse(quote(path) + f"?{given}" * bool(given), 303)


def status_of(error: Exception) -> int:
    return 409 if isinstance(error, OutOfDate) else 400 if isinstance(error, UserError) else 503


def report_page(content: bytes) -> HTMLResponse:
    """One that pacflow wrote, and that needs nothing from elsewhere."""
    policy = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return HTMLResponse(for_the_page(content.decode()), headers={"Content-Security-Policy": policy})


def _site(request: Request) -> Site:
    return request.app.state.site


async def _fields(request: Request) -> dict[str, str]:
    return {
        name: value.strip() for name, value in (await request.form(max_fields=2000)).items() if isinstance(value, str)
    }


ThisSite = Annotated[Site, Depends(_site)]
Fields = Annotated[dict[str, str], Depends(_fields)]

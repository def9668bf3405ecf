"""Who may use the page: no other site, no name that merely resolves here, and off loopback only the token."""

import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.datastructures import FormData

LARGEST_UPLOAD = 25 * 2**20
_COOKIE = "pacflow"
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


@dataclass(frozen=True)
class Guard:
    names: tuple[str, ...]
    token: str | None

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await self._entrance(request) or await proceed(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in ("localhost", *self.names) and not address_of(name):  # only a name can be pointed here by others
            return PlainTextResponse("The page does not go by this name. Start it with --allow-host NAME.", 400)
        if request.method in ("GET", "HEAD"):
            return None
        is_foreign = "origin" in headers and urlsplit(headers["origin"]).netloc.lower() != host
        if is_foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return PlainTextResponse("Another site may not use this page.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_UPLOAD:
            return PlainTextResponse(f"An upload must state its size, of {LARGEST_UPLOAD >> 20} MB at most.", 413)
        return None

    async def _entrance(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self.token or path == "/health" or path.startswith("/static/"):
            return None
        ticket = hmac.new(self.token.encode(), b"session", "sha256").hexdigest()  # the cookie does not hold the token
        if _same(request.cookies.get(_COOKIE, ""), ticket) or _same(
            request.headers.get("authorization", ""), f"Bearer {self.token}"
        ):
            return None
        tried = (request.method, path) == ("POST", "/enter")
        form = await request.form() if tried else FormData()
        asked = f"{quote(path)}?{request.url.query}".removesuffix("?") if request.method == "GET" else "/"
        wanted = str(form.get("next", asked))
        wanted = wanted if _OWN_ADDRESS.fullmatch(wanted) else "/"
        if tried and _same(str(form.get("token", "")).strip(), self.token):
            response = RedirectResponse(wanted, 303)
            is_https = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(_COOKIE, ticket, httponly=True, samesite="lax", secure=is_https)
            return response
        return request.app.state.site.page("enter", 401, wrong=tried, wanted=wanted)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
